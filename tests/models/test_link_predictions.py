"""Scoring given pairs and suggesting new links, against NetworkX's resource allocation."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from samples import edge_list, purchases

import unsmooth
from unsmooth.models import link_candidates, link_predictions

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GRAPH = nx.from_pandas_edgelist(edge_list())


def allocation(pairs):
    return np.array([score for *_, score in nx.resource_allocation_index(GRAPH, list(pairs))])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    edge_list().to_csv(folder / "links.csv", index=False)
    unsmooth.train(folder / "links.csv", backbone="overlap", out=folder / "model", progress=False)
    return folder


@pytest.fixture(scope="module")
def predict(folder):
    model = unsmooth.load_model(folder / "model")
    return lambda **keywords: model.predict(folder / "links.csv", progress=False, **keywords)


def test_pairs_are_scored_on_all_the_edges(predict):
    pairs = list(nx.non_edges(GRAPH))[::20]
    table, expected = predict(pairs=pairs), allocation(pairs)
    assert list(zip(table["source"], table["target"], strict=True)) == pairs
    odds = table["score"] / (1 - table["score"])
    assert np.corrcoef(odds, expected)[0, 1] == pytest.approx(1)


def test_every_pair_comes_back_with_a_score_or_a_reason(folder, command):
    rows = ["n0,n50,a", "n0,n999,b", "n3,n3,c", ",n1,d", f"{','.join(next(iter(GRAPH.edges)))},e"]
    (folder / "pairs.csv").write_text("\n".join(["from,to,note", *rows]))
    words = "predict", folder / "model", folder / "links.csv", "--pairs", folder / "pairs.csv", "--keep", "note"
    assert command(*words, "--out", folder / "scores.csv")[0] == 0
    table = pd.read_csv(folder / "scores.csv")
    assert list(table["note"]) == list("abcde")
    assert list(table["reason"].fillna("")) == ["", "unknown id n999", "one node twice", "no id", ""]
    assert list(table["score"].notna()) == [True, False, False, False, True]
    assert list(table["known"].dropna()) == [False, True]


@pytest.mark.parametrize("scores_all_pairs", [True, False])
def test_suggestions_are_each_nodes_best_new_links(predict, monkeypatch, scores_all_pairs):
    if not scores_all_pairs:
        monkeypatch.setattr(link_candidates, "MOST_FOR_ALL_PAIRS", 0)
        monkeypatch.setattr(link_candidates, "_LEAST_CANDIDATES", 20)
        monkeypatch.setattr(link_predictions, "_LEAST_PAIRS_AT_A_TIME", 0)
    table = predict(top=3)
    assert set(table["source"]) == set(GRAPH)
    for source, rows in table.groupby("source"):
        best = np.sort(allocation((source, target) for target in nx.non_neighbors(GRAPH, source)))[::-1][:3]
        assert list(rows["rank"]) == [1, 2, 3]
        assert not set(rows["target"]) & {source, *GRAPH[source]}
        assert allocation((source, target) for target in rows["target"]) == pytest.approx(best)


def test_a_node_gets_no_more_suggestions_than_there_are(predict):
    assert len(predict(top=1000)) == 2 * len(list(nx.non_edges(GRAPH)))


def test_users_are_offered_items_by_the_ids_of_the_file(tmp_path):
    bought = purchases()
    bought.to_csv(path := tmp_path / "bought.csv", index=False)
    model = unsmooth.train(path, backbone="overlap", progress=False).model
    table = model.predict(path, top=1, progress=False)
    offered = table[["user_id", "item_id"]].astype(int)
    assert sorted(offered["user_id"]) == list(range(60))
    assert offered.merge(bought).empty
    assert (offered["user_id"] % 4 == offered["item_id"] % 4).mean() > 0.9
    for columns in (["user_id", "item_id"], ["item_id", "user_id"]):
        assert list(model.predict(path, pairs=offered[columns])["score"]) == pytest.approx(list(table["score"]))


def test_the_order_of_the_edges_changes_no_score(folder, tmp_path):
    edge_list().sample(frac=1, random_state=0).to_csv(tmp_path / "shuffled.csv", index=False)
    model, pairs = unsmooth.train(folder / "links.csv", epochs=2, progress=False).model, list(nx.non_edges(GRAPH))[:30]
    first, second = (model.predict(path, pairs=pairs) for path in (folder / "links.csv", tmp_path / "shuffled.csv"))
    assert list(first["score"]) == pytest.approx(list(second["score"]), abs=1e-5)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "either --pairs FILE"),
        ({"top": 2, "pairs": [("n0", "n1")]}, "either --pairs FILE"),
        ({"top": 0}, "whole number from 1"),
        ({"top": 2, "explain": True}, "--explain"),
        ({"pairs": [("x", "y")]}, "No pair of"),
        ({"pairs": [("n0", "n1", "n2")]}, "list of pairs"),
    ],
)
def test_a_wrong_request_is_refused(predict, keywords, message):
    with pytest.raises(unsmooth.InputError, match=message):
        predict(**keywords)


def test_a_model_of_nodes_takes_no_pairs():
    with pytest.raises(unsmooth.InputError, match="link"):
        unsmooth.train("digits", epochs=1, progress=False).model.predict("digits", top=3)


def test_fit_shows_the_classical_baselines_and_its_model_suggests_links(folder, command, tmp_path):
    status, out, err = command(
        "fit", folder / "links.csv", "--budget", "20s", "--workers", 1, "--out", tmp_path, "--json"
    )
    assert status == 0, err
    found = json.loads(out)
    assert {"common neighbours", "resource allocation", "boosted trees"} <= {b["recipe"] for b in found["baselines"]}
    assert found["test"] > 0.85
    table = unsmooth.load_model(tmp_path).predict(folder / "links.csv", top=1, progress=False)
    gaps = (table["source"].str[1:].astype(int) - table["target"].str[1:].astype(int)) % 90
    assert (np.minimum(gaps, 90 - gaps) <= 10).mean() > 0.9


def test_sweep_and_diagnose_take_links(folder, tmp_path):
    keywords = {"epochs": 3, "width": 8, "progress": False}
    path = folder / "links.csv"
    sweep = unsmooth.sweep(
        path, methods=["plain", "dsgnn"], depths=[2, 3], seeds=1, workers=1, out=tmp_path, **keywords
    )
    alone = unsmooth.train(path, method="dsgnn", depth=3, **keywords)
    assert alone.test == pytest.approx(next(r.test for r in sweep.runs if (r.method, r.depth) == ("dsgnn", 3)))
    assert "ROC AUC" in (tmp_path / "report.html").read_text("utf-8")
    assert "ROC AUC" in str(unsmooth.diagnose(path, depth=4, **keywords))
