"""From cells to features."""

import numpy as np
import pytest

from unsmooth.errors import InputError


def standard(values):
    return (values - np.mean(values)) / np.std(values)


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-2", "30000"],
        ["1,234.5", "-2", "30,000"],
        ["1.234,5", "-2", "30.000"],
        ["1\u202f234,5", "−2", "30 000"],
        ["1'234.5", "(2)", "3e4"],
        ["$1,234.50", "-$2", "$30,000"],
        ["１２３４.５", "2-", "+30000 %"],
    ],
)
def test_spellings_of_numbers(reader, cells):
    np.testing.assert_allclose(reader.columns(v=cells).x[:, 0], standard([1234.5, -2, 30000]), rtol=1e-6)


def test_a_comma_that_could_be_either_mark_needs_the_option(reader):
    cells = ["1,500", "2", "3,250"]
    with pytest.raises(InputError, match=r"nodes.tsv, line 2, column 'v': '1,500'.*--decimal"):
        reader.columns(v=cells)
    for mark, values in ((",", [1.5, 2, 3.25]), (".", [1500, 2, 3250])):
        np.testing.assert_allclose(reader.columns(v=cells, options={"decimal": mark}).x[:, 0], standard(values), 1e-6)
    np.testing.assert_allclose(reader.columns(v=cells, w=["0,5", 1, 2]).x[:, 0], standard([1.5, 2, 3.25]), 1e-6)


def test_missing_cells_are_zero_and_stay_known(reader):
    cells = [2, 4, "", "NA", "#DIV/0!", "inf", "1e999", "-", "-999.0"]
    data = reader.columns(v=cells, w=[0, 0, 1] * 3, options={"na": "-999"})
    assert data.x[:, 0].tolist() == [-1, 1] + [0] * 7
    assert data.unknown.tolist() == [[False, False]] * 2 + [[True, False]] * 7


def test_roles(reader):
    rng, size = np.random.default_rng(0), 30
    data = reader.columns(
        rank=rng.permutation(size),
        customerID=rng.integers(10**9, size=size),
        income=rng.integers(10**6, size=size),
        person=[f"P {i}" for i in range(size)],
        remark=[f"text {i % 20}" for i in range(size)],
        zone=["01234", "10115", "20095"] * 10,
        member=["Yes", "no", "NO"] * 10,
        joined=[f"2024-01-{i + 1:02}" for i in range(size)],
        unit=["kg"] * size,
        spare=[""] * size,
    )
    assert reader.roles(data) == {
        "source": "from",
        "target": "to",
        "id": "id",
        "label": "target",
        "remark": "text",
        "zone": "category",
        **dict.fromkeys(["rank", "customerID", "person"], "identifier"),
        "income": "number",
        "member": "number",
        "joined": "date",
        "unit": "constant",
        "spare": "empty",
    }
    assert all(name in reader.said for name in ("rank", "customerID", "person", "unit", "spare"))
    np.testing.assert_allclose(data.x[:, 1], standard(np.arange(size)), atol=1e-6)
    assert data.x[:3, [2, -3, -2, -1]].tolist() == [[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]


def test_options_override_roles(reader):
    columns = {"index": [0, 1, 2, 3], "code": [5, 7, 5, 9], "size": [1, 2, 4, 8]}
    data = reader.columns(**columns, options={"use": "index", "categorical": "Code", "ignore": "size"})
    np.testing.assert_allclose(data.x, np.column_stack([np.eye(3)[[0, 1, 0, 2]], standard([0, 1, 2, 3])]), atol=1e-6)
    with pytest.raises(InputError, match="Did you mean 'size'"):
        reader.columns(**columns, options={"ignore": "sise"})


def test_spellings_of_one_category_are_one_feature(reader):
    data = reader.columns(side=["Café", "cafe\u0301", "CAFÉ.", "bar", "bar", ""])
    assert data.x.tolist() == [[0, 1]] * 3 + [[1, 0]] * 2 + [[0, 0]]


def test_a_long_tail_is_taken_as_its_logarithm(reader):
    values = [1, 2, 3, 5] * 5 + [10**6]
    np.testing.assert_allclose(reader.columns(v=values).x[:, 0], standard(np.log1p(values)), atol=1e-6)


def test_a_bag_of_words_stays_sparse_and_unscaled(reader):
    words = np.random.default_rng(0).random((20, 150)) < 0.03
    data = reader.columns(**{f"w{i}": column.astype(int) for i, column in enumerate(words.T)})
    np.testing.assert_array_equal(data.x.toarray(), words)


@pytest.mark.parametrize(
    ("label", "copy"),
    [
        (["a", "b", "c"] * 8, [3, 1, 2] * 8),
        (["a", "b", "c"] * 8, ["X", "Y", ""] * 8),
        (np.arange(24) / 7, np.exp(-np.arange(24) / 7)),
    ],
)
def test_a_feature_that_copies_the_target_is_named(reader, label, copy):
    reader.columns(label=label, copy=copy, noise=np.random.default_rng(0).integers(3, size=24))
    assert "'copy' all but copies" in reader.said
    assert "noise" not in reader.said
