"""Graphs whose trouble is known by construction. The diagnosis benchmark uses them, and the tests use small ones."""

import numpy as np
import torch
from torch_geometric.data import Data

CLASSES = 3


def blocks(seed, within, across, strength, nodes=900, features=16, numeric=False):
    """Three blocks with these edge chances. Features are unit noise around class centres of spread `strength`."""
    rng = np.random.default_rng(seed)
    block = np.arange(nodes) % 3
    x = strength * rng.normal(size=(3, features))[block] + rng.normal(size=(nodes, features))
    linked = np.triu(rng.random((nodes, nodes)) < np.where(block[:, None] == block, within, across), 1)
    y = block + 0.2 * rng.normal(size=nodes) if numeric else block
    edges = np.stack((linked | linked.T).nonzero())
    return Data(x=torch.tensor(x, dtype=torch.float32), edge_index=torch.tensor(edges), y=torch.tensor(y))


def ring_transfer(seed, radius, copies=400, hint=0.0):
    """In each ring, node 0 must name the class that is written on the opposite node, `radius` hops away.

    With the chance `hint`, three more features of node 0 give its class. Otherwise they give a random class.
    """
    rng, size = np.random.default_rng(seed), 2 * radius
    y, x = rng.integers(CLASSES, size=copies), np.zeros((copies, size, 2 * CLASSES))
    x[:, radius, :CLASSES] = np.eye(CLASSES)[y]
    x[:, 0, CLASSES:] = np.eye(CLASSES)[np.where(rng.random(copies) < hint, y, rng.integers(CLASSES, size=copies))]
    return _side_by_side(x, np.roll(np.eye(size, dtype=bool), 1, axis=1), y)


def barbell(seed, clique, shift, copies=400):
    """One edge joins two cliques. Node 0 must name the class that shifts the features of the other clique.

    That clique lies within three hops, but all of it must pass through the one edge. Every feature has unit noise.
    """
    rng, side = np.random.default_rng(seed), np.arange(2 * clique) // clique
    y, x = rng.integers(CLASSES, size=copies), rng.normal(size=(copies, 2 * clique, CLASSES))
    x[:, clique:] += shift * np.eye(CLASSES)[y, None]
    linked = np.triu(side[:, None] == side, 1)
    linked[clique - 1, clique] = True
    return _side_by_side(x, linked, y)


def _side_by_side(x, linked, y):
    """Copies of one small graph, of which only node 0 is scored. They are split 50/40/10, for little noise."""
    copies, size, features = x.shape
    edges = np.stack((linked | linked.T).nonzero())[:, None] + size * np.arange(copies)[:, None]
    part = np.full((copies, size), -1)
    part[:, 0] = np.digitize(np.arange(copies) / copies, [0.5, 0.9])
    masks = {f"{name}_mask": torch.tensor(part.ravel() == i) for i, name in enumerate(("train", "val", "test"))}
    return Data(
        x=torch.tensor(x.reshape(-1, features), dtype=torch.float32),
        edge_index=torch.tensor(edges.reshape(2, -1)),
        y=torch.tensor(np.repeat(y, size)),
        **masks,
    )
