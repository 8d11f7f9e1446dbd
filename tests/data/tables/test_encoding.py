"""A saved encoding makes the same features from new input."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from unsmooth.data.schema import encoding_from_json


@pytest.fixture
def tables():
    rng, size = np.random.default_rng(0), 40
    ids = [f"k{i}" for i in range(size)]
    nodes = pd.DataFrame({"id": ids, "size": rng.normal(size=size).round(2), "member": rng.random(size) < 0.5})
    nodes = nodes.assign(area=rng.choice(["n", "s", None], size), label=rng.choice(["x", "y", "z", None], size))
    return nodes, pd.DataFrame({"source": rng.choice(ids, 90), "target": rng.choice(ids, 90), "weight": rng.random(90)})


def by_id(data, ids):
    row = dict(zip(data.listing.ids, data.listing.rows, strict=True))
    return data.x[[row[name] for name in ids]]


def shuffled(table):
    return table.sample(frac=1, random_state=1).iloc[:, ::-1].reset_index(drop=True)


@pytest.mark.parametrize("columns", [["id", "size", "member", "area", "label"], ["id", "label"]])
def test_order_dialect_and_labels_change_nothing(reader, tables, columns):
    nodes, edges = tables[0][columns], tables[1]
    trained = reader((nodes, edges))
    assert reader((shuffled(nodes), shuffled(edges))).encoding == trained.encoding
    files = {"nodes.csv": shuffled(nodes.drop(columns="label")).rename(columns=str.upper), "edges.csv": shuffled(edges)}
    data = reader({name: table.to_csv(sep=";", decimal=",", index=False) for name, table in files.items()}, trained)
    np.testing.assert_allclose(by_id(data, nodes.id), trained.x, atol=1e-5)
    assert (data.task, len(data.labelled), reader.pairs(data)) == (trained.task, 0, reader.pairs(trained))


def test_a_grown_graph_keeps_the_old_scales(reader, tables):
    nodes, edges = tables
    trained = reader(tables)
    new = pd.DataFrame([{"id": "new", "size": 100.0, "member": True, "area": "west", "label": "other", "extra": 1}])
    data = reader((pd.concat([new, nodes], ignore_index=True), edges), trained)
    np.testing.assert_array_equal(data.x[1:], trained.x)
    np.testing.assert_allclose(data.x[0], [0, 0, 1, (100 - nodes["size"].mean()) / nodes["size"].std(ddof=0)], 1e-6)
    np.testing.assert_array_equal(data.y, [[np.nan], *trained.y])
    assert "'west'" in reader.said


def test_roles_are_not_guessed_again(reader):
    trained = reader.columns(v=[1, 3, 1, 3], c=["1", "x", "x", "1"], options={"na": "-9"})
    assert reader.columns(trained, v=[5, 5, -9], c=["1.0", 1, 2]).x.tolist() == [[1, 0, 3], [1, 0, 3], [0, 0, 0]]


def test_what_the_model_needs_is_asked_for_by_name(reader, tables):
    nodes, edges = tables
    trained = reader(tables)
    assert "'area', 'size'" in reader.refusal((nodes.drop(columns=["size", "area"]), edges), trained)
    assert "'weight'" in reader.refusal((nodes, edges.drop(columns="weight")), trained)
    assert "node table" in reader.refusal(pd.DataFrame({"smiles": ["CC"]}), trained)


def test_a_listing_keeps_its_vocabulary(reader):
    files = {"nodes.csv": "id,label\na,x\nb,y\n", "edges.csv": "source,target\na,b\n"}
    trained = reader(files | {"features.json": json.dumps({"a": [1, 5], "b": [3]})})
    data = reader(files | {"features.json": json.dumps({"b": [5, 9], "a": []})}, trained)
    assert data.x.tolist() == [[0, 0, 0], [0, 0, 1]]
    assert "--features" in reader.refusal(files, trained)


def test_version_1_keeps_its_meaning(reader):
    """Models that users have saved hold encodings like this one."""
    task = {
        "level": "node",
        "kind": "classification",
        "targets": ["label"],
        "classes": ["b", "a"],
        "metric": "accuracy",
    }
    encoders = [
        {"column": "v", "kind": "number", "log": True, "centre": 1.0, "scale": 2.0},
        {"column": "c", "kind": "category", "levels": ["y", "x"]},
        {"column": "d", "kind": "date", "log": False, "centre": 0.0, "scale": 10.0},
    ]
    encoding = {"reader": "tables", "version": 1, "input": "graph", "task": task, "exact_labels": False, "na": []}
    encoding |= {"bounds": None, "columns": {"id": "id", "from": "source", "to": "target"}, "structural": False}
    encoding |= {"node_features": encoders, "edge_features": [], "listing": None}
    data = reader.columns(
        SimpleNamespace(encoding=encoding_from_json(encoding)), v=[0, np.e**3 - 1], c=["X", "y"], d=["1970-01-21", ""]
    )
    np.testing.assert_allclose(data.x, [[-0.5, 0, 1, 2], [1, 1, 0, 0]], atol=1e-6)
    assert data.y.tolist() == [[1], [0]]
