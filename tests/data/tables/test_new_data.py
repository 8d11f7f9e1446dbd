"""A model says when new data is unlike its training data."""

from types import SimpleNamespace

import msgspec
import pytest

from unsmooth.errors import InputError

POSTCODES = [f"0{1000 + 7 * (i % 130)}" for i in range(390)]


def as_saved_by_version_0_1(data, **absent):
    encoders = tuple(msgspec.structs.replace(encoder, **absent) for encoder in data.encoding.node_features)
    return SimpleNamespace(encoding=msgspec.structs.replace(data.encoding, node_features=encoders))


def test_values_far_outside_the_training_range(reader):
    trained = reader.columns(size=[1.5, 2, 3.5], on=["2020-01-01", "2020-01-11", "2020-01-31"])
    reader.columns(trained, size=[-0.5, 5.5, ""], on=["2019-12-15", "2020-02-20", ""])
    assert reader.said == ""
    reader.columns(trained, size=[2, 1002, 3], on=["2020-01-01", "2020-01-01", "1970-01-01"])
    assert "'size': 1 row far outside the training range, 1.5 to 3.5: line 3 ('1002')" in reader.said
    assert "'on': 1 row far outside the training range, 2020-01-01 to 2020-01-31: line 4" in reader.said
    reader.columns(as_saved_by_version_0_1(trained, extent=None), size=[2, 1002], on=["1970-01-01", ""])
    assert reader.said == ""


def test_a_vector_gives_few_warnings_and_must_keep_its_length(reader):
    trained = reader.columns(v=[[0.5] * 40, [1.5] * 40])
    reader.columns(trained, v=[[100.5] * 40] * 2)
    assert (len(reader.said.splitlines()), "35 more columns" in reader.said) == (6, True)
    with pytest.raises(InputError, match="'v' has 41 numbers a row, and had 40"):
        reader.columns(trained, v=[[0.5] * 41] * 2)


def test_few_or_no_known_categories(reader):
    trained, stripped = reader.columns(postcode=POSTCODES), [code[1:] for code in POSTCODES]
    reader.columns(trained, postcode=stripped)
    assert "knows none of the values. It has not seen '1000', and knows values such as '01000'" in reader.said
    reader.columns(trained, postcode=POSTCODES[:10] + stripped[:30])
    assert "knows only 10 of the 40 values" in reader.said
    reader.columns(as_saved_by_version_0_1(trained, coverage=None), postcode=stripped)
    assert "knows none of the values" in reader.said


def test_rare_categories_are_no_news_if_training_had_them_too(reader):
    trained = reader.columns(postcode=POSTCODES + [f"0{5000 + i}" for i in range(50)])
    reader.columns(trained, postcode=[*POSTCODES[:20], "09001", "09002"])
    assert reader.said == ""


def test_texts_without_a_known_word(reader):
    trained = reader.columns(notes=["the old kiln", "the new loom"] * 2, options={"text": "notes"})
    reader.columns(trained, notes=["der alte Ofen", "ein neuer Webstuhl"])
    assert "'notes': the model knows words in none of the texts" in reader.said
