"""A split that is given as files."""

import numpy as np
import pandas as pd
import pytest

EXPECTED = ([f"n{i}" for i in range(6)], ["n6", "n7"], ["n8", "n9"])
TRAIN, VAL, TEST, ALL = range(6), range(6, 8), range(8, 10), range(10)


def rows(header, pattern, numbers):
    cells = (
        {"i": i, "next": (i + 1) % 10, "size": i / 4, "label": "ab"[i % 2], "chain": "C" * (i + 1)} for i in numbers
    )
    return "".join(line + "\n" for line in [*filter(None, [header]), *(pattern.format(**row) for row in cells)])


def nodes(numbers):
    return rows("id,size,label", "n{i},{size},{label}", numbers)


def molecules(numbers):
    return rows("name,smiles,y", "n{i},{chain},{size}", numbers)


def edges(numbers=ALL):
    return rows("source,target", "n{i},n{next}", numbers)


def ids_in_parts(data):
    (split,) = data.public_splits
    ids = data.listing.kept["name"] if data.smiles else data.listing.ids
    name = dict(zip(data.listing.rows.tolist(), ids, strict=True))
    return tuple(sorted(name[row] for row in part) for part in (split.train, split.val, split.test))


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"train.csv": nodes(TRAIN), "valid.csv": nodes(VAL), "test.csv": nodes(TEST)}, {}),
        ({"nodes.csv": nodes(TRAIN), "a.csv": nodes(VAL), "b.csv": nodes(TEST)}, {"val": "a.csv", "test": "b.csv"}),
        ({"nodes.csv": nodes(ALL), "a.txt": "n6\nn7\n", "b.csv": nodes(TEST)}, {"val": "a.txt", "test": "b.csv"}),
        ({"nodes.csv": nodes(ALL), "train.csv": rows("node", "n{i}", TRAIN), "test.txt": "n9\nn8\n"}, {}),
        (
            {
                "features.csv": rows("id,size", "n{i},{size}", ALL),
                **{
                    f"labels_{part}.csv": rows("id,label", "n{i},{label}", numbers)
                    for part, numbers in (("train", TRAIN), ("dev", VAL), ("test", TEST))
                },
            },
            {},
        ),
        (
            {"train_nodes.csv": nodes(TRAIN), "val_nodes.csv": nodes(VAL), "test_nodes.csv": nodes(TEST)}
            | {"edges.csv": edges(range(8)), "test_edges.csv": edges(TEST)},
            {},
        ),
    ],
)
def test_files_of_nodes(reader, files, options):
    data = reader({"edges.csv": edges()} | files, **options)
    whole = reader({"edges.csv": edges(), "nodes.csv": nodes(ALL)})
    assert ids_in_parts(data) == EXPECTED
    assert (reader.pairs(data), data.edges.type) == (reader.pairs(whole), None)
    np.testing.assert_array_equal(np.hstack([data.x, data.y]), np.hstack([whole.x, whole.y]))


def test_files_of_molecules(reader):
    folder = reader.folder({"train.csv": molecules(TRAIN), "valid.csv": molecules(VAL), "test.csv": molecules(TEST)})
    frames = [pd.read_csv(folder / f"{part}.csv") for part in ("train", "valid", "test")]
    assert ids_in_parts(reader(folder)) == EXPECTED
    assert ids_in_parts(reader(folder / "train.csv", val=folder / "valid.csv", test=folder / "test.csv")) == EXPECTED
    assert ids_in_parts(reader(frames[0], val=frames[1], test=frames[2].iloc[:, ::-1])) == EXPECTED


def test_a_test_file_that_repeats_molecules_takes_them_out_of_training(reader):
    folder = reader.folder({"all.csv": molecules(ALL), "held.csv": rows("smiles", "{chain}", TEST)})
    train, val, test = ids_in_parts(reader(folder / "all.csv", test=folder / "held.csv"))
    assert (sorted(train + val), test) == (EXPECTED[0] + EXPECTED[1], EXPECTED[2])
    assert "Moved 2" in reader.said


def test_files_of_graphs(reader):
    files = {
        "nodes.csv": rows("graph_id,id,size", "n{i},0,{size}\nn{i},1,0.1", ALL),
        "edges.csv": rows("graph_id,source,target", "n{i},0,1", ALL),
    }
    parts = {"train": TRAIN, "val": VAL, "test": TEST}
    labelled = {f"{part}.csv": rows("graph_id,label", "n{i},{label}", own) for part, own in parts.items()}
    assert ids_in_parts(reader(files | labelled)) == EXPECTED
    listed = {"graphs.csv": rows("id,label", "n{i},{label}", ALL), "a.csv": "id\nn6\nn7\n", "b.csv": "id\nn8\nn9\n"}
    assert ids_in_parts(reader(files | listed, val="a.csv", test="b.csv")) == EXPECTED


@pytest.mark.parametrize(
    ("files", "options", "mention"),
    [
        ({"edges.csv": edges(), "train.csv": nodes(ALL), "test.csv": nodes(TEST)}, {}, "'n8' is in two parts"),
        ({"edges.csv": edges(), "nodes.csv": nodes(ALL), "t.csv": "id\n8\n9\n"}, {"test": "t.csv"}, "No id in t.csv"),
        ({"train.csv": molecules(TRAIN), "test.csv": "drug,y\nCO,1\n"}, {}, "test file has no valid SMILES"),
        ({"train.csv": molecules(TRAIN), "test.csv": molecules(TEST)}, {"split_column": "name"}, "--split-column"),
        ({"train_x.csv": molecules(TRAIN), "train_y.csv": "z\n1\n", "test.csv": molecules(TEST)}, {}, "different col"),
    ],
)
def test_refusals(reader, files, options, mention):
    assert mention in reader.refusal(files, **options)
