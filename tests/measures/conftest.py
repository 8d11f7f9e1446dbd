import numpy as np
import pytest

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.edges import Edges
from unsmooth.tasks.task import Task


@pytest.fixture
def split():
    return Split(*np.split(np.arange(90), 3))


@pytest.fixture
def chain(split):
    """90 nodes on a path, of three classes that the features give away."""
    nodes = np.arange(90)
    x = np.eye(4)[nodes % 3] + np.random.default_rng(0).normal(0, 0.05, (90, 4))
    path = np.stack([nodes[:-1], nodes[1:]])
    return Dataset(
        name="chain",
        task=Task.of(level="node", kind="classification", targets=("y",), classes=("a", "b", "c"), metric="accuracy"),
        x=x.astype(np.float32),
        edges=Edges(index=np.hstack([path, path[::-1]]), num_nodes=path.max() + 1),
        y=(nodes % 3)[:, None].astype(float),
        public_splits=(split,),
    )
