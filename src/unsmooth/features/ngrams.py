"""Texts as sparse TF-IDF vectors of word and character n-grams. Saved models depend on `terms` never changing."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse

MAX_TERMS = 8000
_MOST_TEXTS = 100_000
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
IDEOGRAPHS = "\u3040-\u30ff\u4e00-\u9fff"
_WORD = rf"[{IDEOGRAPHS}]|[^\W{IDEOGRAPHS}]+"


def terms(text: str, characters: bool) -> list[str]:
    """The words and pairs of words in lower case, and optionally the character 3- and 4-grams.

    Character n-grams keep letter case and punctuation, and have a space at each end of a word. They are written in
    brackets, as in `[ing ]`, so that none can be taken for a word.
    """
    of_words, of_characters = _analysers()
    return of_words(text) + ([f"[{gram}]" for gram in of_characters(text)] if characters else [])


def count_words(text: str) -> int:
    return len(re.findall(_WORD, text))


def choose_terms(texts: Sequence[str], repeats: np.ndarray, characters: bool) -> dict[str, float]:
    """The commonest terms, sorted, each with its inverse document frequency. Text i fills `repeats[i]` rows.

    A term of only one row says nothing about any other row, so it is kept only if no term repeats. To bound the
    memory, only the 100,000 commonest texts are counted. A hash breaks ties, so the order of the rows is of no account.
    """
    counted = sorted(
        zip(texts, repeats.tolist(), strict=True), key=lambda pair: (-pair[1], zlib.crc32(pair[0].encode()), pair[0])
    )[:_MOST_TEXTS]
    rows: Counter[str] = Counter()
    for text, times in counted:
        for term in set(terms(text, characters)):
            rows[term] += times
    shared = [term for term, count in rows.items() if count > 1] or list(rows)
    common = sorted(shared, key=lambda term: (-rows[term], term))[:MAX_TERMS]
    total = sum(times for _, times in counted)
    return {term: round(float(np.log((1 + total) / (1 + rows[term]))) + 1, 4) for term in sorted(common)}


def tf_idf(texts: Sequence[str], vocabulary: Sequence[str], idf: Sequence[float], characters: bool) -> sparse.csr_array:
    """float32 [texts, terms]: (1 + log count) × idf, with each row scaled to length 1."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    analyser = partial(terms, characters=characters)
    vectoriser = TfidfVectorizer(analyzer=analyser, vocabulary=vocabulary, sublinear_tf=True, dtype=np.float32)
    vectoriser.idf_ = np.array(idf, dtype=np.float32)
    return sparse.csr_array(vectoriser.transform(texts))


@cache
def _analysers() -> tuple[Any, Any]:
    from sklearn.feature_extraction.text import CountVectorizer

    return (
        CountVectorizer(token_pattern=_WORD, ngram_range=(1, 2)).build_analyzer(),
        CountVectorizer(analyzer="char_wb", ngram_range=(3, 4), lowercase=False).build_analyzer(),
    )
