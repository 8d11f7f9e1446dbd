from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from unsmooth.data.dataset import Dataset
from unsmooth.data.edges import Edges
from unsmooth.data.inspection import summary
from unsmooth.tasks.task import Task

GRAPH = nx.gnm_random_graph(40, 35, seed=0)
TASK = Task.of(level="node", kind="classification", targets=("y",), classes=("a", "b"), metric="accuracy")
DATA = Dataset(
    name="random",
    task=TASK,
    x=np.zeros((40, 2), dtype=np.float32),
    edges=Edges(index=np.array([*GRAPH.to_directed().edges, (3, 3)]).T, num_nodes=len(GRAPH)),
    y=np.arange(40.0)[:, None] % 2,
)


def test_counts_agree_with_networkx():
    facts = summary(DATA)
    assert (facts["edges"], facts["isolated"]) == (35, nx.number_of_isolates(GRAPH))
    assert facts["components"] == nx.number_connected_components(GRAPH)
    assert facts["homophily"] == pytest.approx(np.mean([u % 2 == v % 2 for u, v in GRAPH.edges]))
    assert facts["split"] == {"name": "stratified", "train": 24, "val": 8, "test": 8}


def test_correlation_between_neighbours():
    data = replace(
        DATA, task=Task.of(level="node", kind="regression", targets=("y",), metric="rmse"), y=np.arange(40.0)[:, None]
    )
    expected = np.corrcoef(np.array(GRAPH.to_directed().edges).T)[0, 1]
    assert summary(data)["neighbour_correlation"] == pytest.approx(expected)


def test_data_that_cannot_be_split_still_has_a_summary():
    facts = summary(replace(DATA, y=np.where(np.arange(40)[:, None] < 2, DATA.y, np.nan)))
    assert (facts["labelled"], facts["split"]["train"], facts["class_counts"]) == (2, None, {"a": 1, "b": 1})
