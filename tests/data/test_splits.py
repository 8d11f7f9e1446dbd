from dataclasses import replace

import numpy as np
import pytest

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.edges import Edges
from unsmooth.data.splits import make_split, parse_split, split_name
from unsmooth.errors import InputError
from unsmooth.tasks.task import Task


def labelled(labels, level="node", kind="classification", **fields):
    y = np.array(labels, float)[:, None]
    task = Task.of(level=level, kind=kind, targets=("y",), metric="accuracy")
    x, edges = np.ones((len(y), 1), np.float32), np.empty((2, 0), np.int64)
    return Dataset(name="toy", task=task, x=x, edges=Edges(index=edges, num_nodes=len(x)), y=y, **fields)


def parts(split):
    return [split.train.tolist(), split.val.tolist(), split.test.tolist()]


def sizes(split):
    return [len(part) for part in parts(split)]


@pytest.mark.parametrize(
    "text",
    [
        *("0.6/0.2/0.2", "60/20/20", "60%/20%/20%", " 60 % / 20 % / 20 % ", "60,20,20", "0.6, 0.2, 0.2", "60 20 20"),
        *(".6/.2/.2", "0,6/0,2/0,2", "0,6; 0,2; 0,2", "0,6 0,2 0,2", "6:2:2", "60-20-20", "[0.6, 0.2, 0.2]"),
    ],
)
def test_shares_as_people_type_them(text):
    assert parse_split(text) == "0.6/0.2/0.2"


@pytest.mark.parametrize(
    ("text", "spec"),
    [("10-Fold", "10-fold"), ("5 folds", "5-fold"), (" Public", "public"), ("3/10/87", "0.03/0.1/0.87")],
)
def test_other_spellings(text, spec):
    assert parse_split(text) == spec == parse_split(spec)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.8/0.2", "three shares"),
        ("0.5/0.2/0.2", "add up to 0.9"),
        ("0.8/0/0.2", "above 0"),
        ("1.2/-0.1/-0.1", "above 0"),
        ("0.5/nan/0.5", "above 0"),
        ("1/inf/1", "add up"),
        ("1-fold", "2 folds or more"),
        ("scafold", "Did you mean 'scaffold'"),
        ("", "Choose from"),
    ],
)
def test_bad_specs(text, message):
    with pytest.raises(InputError, match=message):
        parse_split(text)


@pytest.mark.parametrize("spec", [None, "0.5/0.25/0.25", "5-fold"])
def test_parts_cover_the_labelled_rows_and_keep_groups(spec):
    rng = np.random.default_rng(0)
    labels = np.where(rng.random(300) < 0.3, np.nan, rng.integers(3, size=300))
    data = labelled(labels, split=spec, groups=rng.integers(-40, 40, size=300))
    train, val, test = parts(make_split(data, 3))
    assert sorted(train + val + test) == np.flatnonzero(~np.isnan(labels)).tolist()
    assert all(part == sorted(part) for part in (train, val, test))
    assert sum(len(set(data.groups[part])) for part in (train, val, test)) == len(set(data.groups[data.labelled]))
    assert parts(make_split(data, 3)) == [train, val, test] != parts(make_split(data, 4))


def test_shares_are_met_and_ignore_the_label_values():
    split = make_split(labelled(np.arange(2708) % 7, split="0.03/0.10/0.87"), 0)
    assert sizes(split) == [81, 271, 2356]
    assert parts(split) == parts(make_split(labelled(np.arange(2708) // 900, split="3/10/87"), 0))


def test_shares_are_uniform_over_rows():
    data = labelled(np.arange(10) % 2, split="60/20/20")
    trained = np.bincount(np.concatenate([make_split(data, seed).train for seed in range(500)]))
    assert np.abs(trained / 500 - 0.6).max() < 0.08


@pytest.mark.parametrize(("level", "large"), [("node", [60, 20, 20]), ("graph", [80, 10, 10])])
def test_default_is_stratified_even_for_tiny_classes(level, large):
    labels = np.repeat([0, 1, 2], [100, 6, 1])
    data = labelled(labels, level)
    counts = [np.bincount(labels[part], minlength=3) for part in parts(make_split(data, 0))]
    assert split_name(data) == "stratified"
    assert np.transpose(counts).tolist() == [large, [4, 1, 1], [1, 0, 0]]


def test_regression_is_not_stratified_by_value():
    assert sizes(make_split(labelled(np.arange(50) * 1.5, kind="regression"), 0)) == [30, 10, 10]


def test_public_splits_take_turns():
    public = tuple(Split(*np.roll(np.arange(3), shift)[:, None]) for shift in range(3))
    data = labelled([0, 1, 0, 0, 1, 1], public_splits=public)
    assert split_name(data) == "public"
    assert make_split(data, 7) is public[1]
    assert sizes(make_split(replace(data, split="stratified"), 0)) == [2, 2, 2]


def test_folds_test_each_row_once_in_each_repeat():
    labels = np.repeat(np.arange(6), 100)
    splits = [make_split(labelled(labels, "graph", split="10-fold"), seed) for seed in range(20)]
    for repeat in (splits[:10], splits[10:]):
        assert sorted(np.concatenate([split.test for split in repeat])) == list(range(600))
    for split in splits:
        assert [set(np.bincount(labels[part])) for part in parts(split)] == [{81}, {9}, {10}]
    assert splits[0].test.tolist() != splits[10].test.tolist()


def test_scaffolds_stay_together_and_the_commonest_trains():
    rings = ["c1ccccc1"] * 20 + [f"C1{'C' * size}C1" for size in range(1, 21) for _ in range(2)]
    smiles = tuple("C" * (1 + index % 20) + ring for index, ring in enumerate(rings))
    groups = np.arange(60)
    groups[59] = 20
    data = labelled(np.arange(60), "graph", "regression", smiles=smiles, groups=groups, split="scaffold")
    for seed in range(5):
        split = parts(make_split(data, seed))
        assert sum(len({rings[row] for row in part}) for part in split) == 21
        assert all((20 in part) == (59 in part) for part in split)
        assert split[0][:20] == list(range(20))
        assert np.abs(np.subtract(list(map(len, split)), [48, 6, 6])).max() <= 2
    assert parts(make_split(data, 0)) != parts(make_split(data, 1))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (labelled([0, 1, np.nan]), "2 labelled nodes.*at least 3"),
        (labelled([np.nan] * 4), "0 labelled nodes"),
        (labelled([0, 1] * 10, split="0.03/0.10/0.87"), "at least 34"),
        (labelled([0, 1] * 4, split="10-fold"), "at least 10"),
        (labelled([0, 1] * 4, groups=np.arange(8) // 4), "2 groups.*at least 3"),
        (labelled(range(8)), "3 of one class"),
        (labelled([0, 1] * 4, split="public"), "no public split"),
        (labelled([0, 1] * 4, split="scaffold"), "needs molecules"),
    ],
)
def test_impossible_splits_say_what_would_do(data, message):
    with pytest.raises(InputError, match=message):
        make_split(data, 0)


@pytest.mark.parametrize(("spec", "rows"), [("0.03/0.10/0.87", 34), ("10-fold", 10), ("2-fold", 4), ("33/33/33", 3)])
def test_the_stated_least_is_enough(spec, rows):
    assert all(min(sizes(make_split(labelled(np.arange(rows) % 2, split=spec), seed))) for seed in range(-1, 10))


def test_a_million_rows():
    assert sizes(make_split(labelled(np.arange(10**6) % 10), 0)) == [600_000, 200_000, 200_000]
