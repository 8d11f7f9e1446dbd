"""Reading a link task, and holding out its links."""

import numpy as np
import pandas as pd
import pytest
import torch
from samples import edge_list, purchases, random_edges
from torch_geometric.data import Data

import unsmooth
from unsmooth.data.link_tasks import hold_out, node_ids

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def load(tmp_path):
    def read(table, **options):
        table.to_csv(tmp_path / "links.csv", index=False)
        return unsmooth.load(tmp_path / "links.csv", **options)

    return read


def named(data, index):
    return [tuple(pair) for pair in node_ids(data)[index].T]


def parts(data, seed=0):
    """The visible edges, and the links and the negatives of each part, by their ids."""
    seen = hold_out(data, seed)
    split, found = seen.public_splits[0], {"visible": named(seen, seen.edges.index)}
    for part in ("train", "val", "test"):
        rows = getattr(split, part)
        found[part] = named(seen, seen.links.pairs[:, rows[seen.y[rows, 0] == 1]])
        found[f"{part} negatives"] = named(seen, seen.links.pairs[:, rows[seen.y[rows, 0] == 0]])
    return found


def unordered(pairs):
    return {frozenset(pair) for pair in pairs}


def with_returns(table, count):
    return pd.concat([table, table[:count].set_axis(["target", "source"], axis=1)], ignore_index=True)


def test_an_edge_list_alone_is_a_link_task(load):
    with pytest.warns(UserWarning, match="nothing else to predict"):
        data = load(edge_list())
    assert (str(data.task), data.task.level.kind, data.task.metric) == ("link-prediction", "undirected", "roc_auc")


@pytest.mark.parametrize(
    ("returns", "directed", "kind"),
    [(None, None, "undirected"), (20, None, "directed"), (20, "no", "undirected"), (0, "yes", "directed")],
)
def test_the_kind_of_link(load, returns, directed, kind):
    assert load(with_returns(edge_list(), returns), directed=directed).task.level.kind == kind


def test_the_parts_share_out_the_links_and_only_those_of_training_are_visible(load):
    table = edge_list()
    found, links = parts(load(with_returns(table, None))), unordered(table.to_numpy().tolist())
    assert [len(found[part]) / len(links) for part in ("train", "val", "test")] == pytest.approx(
        [0.85, 0.05, 0.1], abs=0.005
    )
    assert unordered(found["train"] + found["val"] + found["test"]) == links
    assert unordered(found["visible"]) == unordered(found["train"])
    for part in ("train", "val", "test"):
        assert len(unordered(found[f"{part} negatives"])) == len(found[part])
        assert not unordered(found[f"{part} negatives"]) & unordered(found["visible"] + found[part])
    assert not unordered(found["test negatives"]) & links


def test_the_seed_fixes_the_negatives(load):
    data = load(edge_list())
    assert parts(data, 1) == parts(data, 1)
    assert parts(data, 1)["test negatives"] != parts(data, 2)["test negatives"]


def test_a_held_out_directed_link_leaves_in_both_directions(load):
    table = with_returns(edge_list(), 200)
    found = parts(load(table))
    assert not unordered(found["val"] + found["test"]) & unordered(found["visible"])
    assert sorted(found["train"] + found["val"] + found["test"]) == sorted(map(tuple, table.to_numpy()))
    assert not set(found["test negatives"]) & set(map(tuple, table.to_numpy()))
    assert {int(source[1:]) < int(target[1:]) for source, target in found["test negatives"]} == {True, False}


def test_a_two_sided_negative_joins_a_user_and_an_item(load):
    data = load(purchases())
    assert (data.task.level.kind, data.num_nodes) == ("two-sided", 100)
    found = parts(data)
    users, items = (set(side) for side in zip(*found["train"], strict=True))
    assert not users & items
    for part in ("train", "val", "test"):
        assert all(user in users and item in items for user, item in found[f"{part} negatives"])


def test_a_split_by_time_hides_later_repeats(load):
    table = edge_list().sample(frac=1, random_state=0)
    table = pd.concat([table, table[:5]], ignore_index=True)
    table["day"] = pd.date_range("2020-01-01", periods=len(table))
    day = {frozenset(pair): first for pair, first in table.groupby(["source", "target"])["day"].min().items()}
    found = parts(load(table, split="time:day"))
    train, val, test = ([day[pair] for pair in unordered(found[part])] for part in ("train", "val", "test"))
    assert max(train) < min(val) <= max(val) < min(test)
    assert len(found["visible"]) == len(found["train"])


def marked():
    table = edge_list()
    return table.assign(split=np.resize(["train"] * 6 + ["valid", "test"], len(table)))


def test_a_column_gives_the_split(load):
    table = marked()
    found = parts(load(table))
    for part, word in (("train", "train"), ("val", "valid"), ("test", "test")):
        assert unordered(found[part]) == unordered(table[table["split"] == word].to_numpy()[:, :2])


def test_files_give_the_same_split_as_a_column(load, tmp_path):
    table, folder = marked(), tmp_path / "parts"
    folder.mkdir()
    for word, rows in table.groupby("split"):
        rows.drop(columns="split").to_csv(folder / f"{word}.csv", index=False)
    by_options = unsmooth.load(folder / "train.csv", val=folder / "valid.csv", test=folder / "test.csv")
    expected = parts(load(table))
    for found in (parts(by_options), parts(unsmooth.load(folder))):
        assert all(unordered(found[part]) == unordered(expected[part]) for part in ("visible", "val", "test"))


def test_a_group_stays_in_one_part(load):
    table = edge_list()
    table["study"] = [f"s{row % 20}" for row in range(len(table))]
    study = dict(zip(map(frozenset, table.to_numpy()[:, :2]), table["study"], strict=True))
    found = parts(load(table, split="group:study"))
    studies = [{study[pair] for pair in unordered(found[part])} for part in ("train", "val", "test")]
    assert all(studies)
    assert sum(map(len, studies)) == 20


def test_a_pyg_graph_keeps_its_features_and_its_labels_are_not_read():
    x, edges = torch.rand(30, 4), torch.as_tensor(random_edges(30, 0.2))
    data = unsmooth.load(Data(x=x, edge_index=edges, y=torch.arange(30) % 2), task="link")
    assert data.x == pytest.approx(x.numpy())
    assert len(data.y) == edges.shape[1] // 2


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.DataFrame(np.stack(np.triu_indices(20, 1)).T, columns=["source", "target"]), {}, "too dense"),
        (pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"]}), {}, "needs at least 20"),
        (pd.DataFrame({"source": ["a", "b"], "target": ["a", "b"]}), {"task": "link"}, "no edges between different"),
        (edge_list().assign(label=lambda table: table.index % 2), {}, "holds 0 and 1"),
        (edge_list(), {"task": "link", "target": "source"}, "--target"),
        (purchases(), {"directed": "yes"}, "two kinds of node"),
        (edge_list(), {"split": "scaffold"}, "scaffold"),
    ],
)
def test_what_cannot_be_a_link_task_says_why(load, table, options, message):
    with pytest.raises(unsmooth.InputError, match=message):
        unsmooth.train(load(table, **options), epochs=1, progress=False)


def test_a_set_of_graphs_has_no_link_task():
    graphs = [Data(x=torch.rand(9, 2), edge_index=torch.as_tensor(random_edges(9, 0.5))) for _ in range(3)]
    with pytest.raises(unsmooth.InputError, match="set of graphs"):
        unsmooth.load(graphs, task="link")


def test_pyg_gets_the_training_edges_and_the_pairs_of_each_part(load):
    data = load(edge_list())
    graph, found = unsmooth.to_pyg(data, seed=3), parts(data, seed=3)
    assert unordered(named(data, graph.edge_index)) == unordered(found["train"])
    assert named(data, graph.edge_label_index[:, graph.test_mask]) == found["test"] + found["test negatives"]
    assert graph.y[graph.test_mask, 0].tolist() == [1] * len(found["test"]) + [0] * len(found["test"])


@pytest.mark.parametrize(
    "table",
    [
        edge_list().set_axis(["airport", "destination"], axis=1),
        edge_list().set_axis(["airport", "destination"], axis=1).assign(flights=3),
        purchases().set_axis(["user", "movie"], axis=1).assign(rating=4),
    ],
)
def test_ends_with_other_names_are_known(load, table):
    assert len(load(table).y) == len(table)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"id": range(40), "spend": np.arange(40) % 25, "visits": np.arange(40) % 12, "region": "north"}),
        pd.DataFrame({"smoker": ["yes", "no"] * 20, "ill": ["no", "no", "yes", "yes"] * 10, "age": range(40)}),
    ],
)
def test_a_table_of_nodes_alone_is_no_edge_list(load, table):
    with pytest.raises(unsmooth.InputError, match="give --task link"):
        load(table)
