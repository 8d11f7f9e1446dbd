"""The baselines and the networks for predicting links."""

from optuna.distributions import FloatDistribution

from unsmooth.data.dataset import Dataset
from unsmooth.studies.search.recipe import Recipe, among, log_range

_SPACE = {
    "width": among(64, 128),
    "dropout": FloatDistribution(0.1, 0.8),
    "lr": log_range(0.002, 0.02),
    "link_batches": among(2, 3, 5),
}
BASELINES = [
    Recipe("common neighbours", "plain", "overlap", {"overlap.measure": "common_neighbours"}, share=0.05),
    Recipe("resource allocation", "plain", "overlap", share=0.05),
    Recipe("2-layer GCN", "plain", "gcn", {"common_neighbours": False}, _SPACE, share=0.08),
]
_PROPAGATION = Recipe(
    "propagation",
    "appnp",
    "gcn",
    {"depth": 2, "encoder": "linear", "dropout": 0.7, "lr": 0.01},
    _SPACE | {"depth": among(1, 2, 4, 8)},
)
_GIN = Recipe("GIN", "jknet+batchnorm", "gin", {"depth": 3, "dropout": 0.3}, _SPACE | {"depth": among(2, 3, 5)})
_JKNET = Recipe("JKNet", "jknet+layernorm", "gcn", {"dropout": 0.6}, _SPACE | {"depth": among(2, 3, 4)})


def networks(data: Dataset) -> list[Recipe]:
    """Smoothing suits nodes that have features of their own. Without them, GIN's sums count the neighbours."""
    return [_GIN, _JKNET] if data.encoding.structural else [_PROPAGATION, _JKNET, _GIN]
