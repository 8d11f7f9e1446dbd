"""Text, and columns with many categories."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from unsmooth.data.schema import feature_spans
from unsmooth.errors import InputError
from unsmooth.features import ngrams
from unsmooth.features.blocks import to_dense

WORDS = ["kiln", "clay", "loom", "dye", "forge", "ore", "river", "town", "Old", "works"]
NOTES = [" ".join(row) for row in np.random.default_rng(0).choice(WORDS, (40, 6))]
TOKENS = [first.lower() + second for first in WORDS for second in ("s", "ed", "ing", "er", "ly", "ish", *WORDS[:6])]


def test_free_text_is_tf_idf_as_by_scikit_learn(reader):
    data = reader.columns(notes=NOTES)
    oracle = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(NOTES)
    np.testing.assert_allclose(to_dense(data.x), oracle.transform(NOTES).toarray(), atol=1e-4)
    new = ["CLAY kiln, by the sea", "old old forge"]
    np.testing.assert_allclose(to_dense(reader.columns(data, notes=new).x), oracle.transform(new).toarray(), atol=1e-4)


def test_single_words_get_character_n_grams(reader):
    trained = reader.columns(word=[*TOKENS, "null"] * 3, size=[1.5, 2, 3] * 121)
    encoder = trained.encoding.node_features[1]
    assert {"null", "[ing ]", "[ ki]"} <= set(encoder.vocabulary)
    assert feature_spans(trained.encoding, trained.x.shape[1])[1].features == slice(1, 1 + encoder.width)
    row = to_dense(reader.columns(trained, word=["jumping", "ore"], size=[1, 2]).x)[0, 1:]
    assert {encoder.vocabulary[at] for at in np.flatnonzero(row)} == {"[ing]", "[ng ]", "[ing ]"}


def test_identifiers_are_text_only_on_request(reader):
    columns = {"person": [f"{a.title()} {b.title()}" for a in WORDS for b in WORDS[:4]], "notes": NOTES}
    assert reader.roles(reader.columns(**columns))["person"] == "identifier"
    roles = reader.roles(reader.columns(**columns, options={"text": "person", "ignore": "notes"}))
    assert (roles["person"], roles["notes"]) == ("text", "ignored")
    with pytest.raises(InputError, match="Keep one of them"):
        reader.columns(**columns, options={"text": "notes", "categorical": "notes"})


def test_the_vocabulary_is_bounded_and_ignores_the_order_of_the_rows(reader, monkeypatch):
    monkeypatch.setattr(ngrams, "MAX_TERMS", 12)
    monkeypatch.setattr(ngrams, "_MOST_TEXTS", 30)
    forwards, backwards = (reader.columns(notes=notes).encoding.node_features[0] for notes in (NOTES, NOTES[::-1]))
    assert (forwards, forwards.width) == (backwards, 12)


def test_categories_beyond_the_hundred_commonest_are_kept(reader):
    data = reader.columns(shop=[f"S{i % 300}" for i in range(900)] + [""], size=[1.5, ""] * 450 + [2])
    np.testing.assert_array_equal(data.x[:900, :300].toarray(), np.tile(np.eye(300), (3, 1)))
    assert data.unknown.toarray()[:, 300].tolist() == [False, True] * 450 + [False]
