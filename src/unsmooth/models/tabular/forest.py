"""Decision trees as plain arrays, which save without a pickle and predict alike under every scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from unsmooth.errors import InputError
from unsmooth.kernels.forest import add_leaves


class Tree(NamedTuple):
    """One tree in scikit-learn's form, with one entry for each node. `value` goes to the outputs from `output` on."""

    is_leaf: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    missing_go_to_left: np.ndarray
    value: np.ndarray
    output: int

    @classmethod
    def of_boosting(cls, predictor: Any, output: int) -> Self:
        nodes = predictor.nodes
        splits = (nodes[name] for name in ("feature_idx", "num_threshold", "left", "right", "missing_go_to_left"))
        return cls(nodes["is_leaf"] > 0, *splits, nodes["value"][:, None], output)  # type: ignore[call-arg]

    @classmethod
    def of_regressor(cls, regressor: Any, weight: float, output: int) -> Self:
        tree = regressor.tree_
        splits = tree.feature, tree.threshold, tree.children_left, tree.children_right, tree.missing_go_to_left
        return cls(tree.children_left < 0, *splits, weight * tree.value[:, :, 0], output)


@dataclass(frozen=True, kw_only=True, eq=False)
class Forest:
    """Its outputs are `base` plus one leaf of each tree. A node is the index of a split, or −1 − that of a leaf.

    Attributes:
        trees: int32 [trees, 2]: the root, and the first output that the leaves add to.
        splits: int32 [splits, 4]: the feature, and the next node if it is at most the threshold, above it, or missing.
        thresholds: float64 [splits].
        leaves: float32 [leaves, outputs of one tree].
        base: float32 [outputs].
    """

    trees: np.ndarray
    splits: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray
    base: np.ndarray

    @classmethod
    def of(cls, trees: Sequence[Tree], base: np.ndarray) -> Self:
        width = trees[0].value.shape[1] if trees else 1
        roots, splits, thresholds, leaves = [], [np.zeros((0, 4))], [np.zeros(0)], [np.zeros((0, width))]
        split_count = leaf_count = 0
        for tree in trees:
            is_split = ~tree.is_leaf
            number = np.where(is_split, split_count + np.cumsum(is_split) - 1, -leaf_count - np.cumsum(tree.is_leaf))
            left, right = number[tree.left[is_split]], number[tree.right[is_split]]
            missing = np.where(tree.missing_go_to_left[is_split], left, right)
            roots.append((number[0], tree.output))
            splits.append(np.column_stack([tree.feature[is_split], left, right, missing]))
            thresholds.append(tree.threshold[is_split])
            leaves.append(tree.value[tree.is_leaf])
            split_count, leaf_count = split_count + len(left), leaf_count + len(leaves[-1])
        return cls(
            trees=np.array(roots, np.int32).reshape(-1, 2),
            splits=np.concatenate(splits).astype(np.int32),
            thresholds=np.concatenate(thresholds),
            leaves=np.concatenate(leaves).astype(np.float32),
            base=base.astype(np.float32),
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """float32 [rows, outputs]."""
        self._check_indices(x.shape[1])
        x, out = np.require(x, np.float32, ["C", "W"]), np.tile(self.base, (len(x), 1))
        add_leaves(len(x), len(x) * len(self.trees), x, self.trees, self.splits, self.thresholds, self.leaves, out)
        return out

    def _check_indices(self, features: int) -> None:
        """The kernel checks none. Each split leads to a leaf or to a later split, so every walk ends."""
        children, position = self.splits[:, 1:], np.arange(len(self.splits))[:, None]
        ranges = (
            (np.append(children, self.trees[:, 0]), -len(self.leaves), len(self.splits)),
            (self.splits[:, 0], 0, features),
            (self.trees[:, 1], 0, len(self.base) - self.leaves.shape[1] + 1),
        )
        in_range = all(((low <= values) & (values < high)).all() for values, low, high in ranges)
        descends = ((children < 0) | (children > position)).all()
        if not (in_range and descends and self.splits.shape == (len(self.thresholds), 4)):
            raise InputError("The model's trees are damaged. Copy the whole model folder again, or train again.")
