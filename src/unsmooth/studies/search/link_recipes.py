"""The baselines and the networks for predicting links."""

from optuna.distributions import FloatDistribution

from unsmooth.data.dataset import Dataset
from unsmooth.studies.search.recipe import Recipe, among, log_range

_SPACE = {
    "width": among(64, 128),
    "dropout": FloatDistribution(0.1, 0.7),
    "lr": log_range(0.002, 0.02),
    "link_batches": among(2, 3, 5),
}
BASELINES = [
    Recipe("common neighbours", "plain", "overlap", {"overlap.measure": "common_neighbours"}, share=0.05),
    Recipe("resource allocation", "plain", "overlap", share=0.05),
    Recipe("2-layer GCN", "plain", "gcn", {"common_neighbours": False}, _SPACE, share=0.08),
]
_PROPAGATION = Recipe("propagation", "appnp", "gcn", {"depth": 4, "width": 128}, _SPACE | {"depth": among(2, 4, 8)})
PROBE = _PROPAGATION.changed("propagation at two depths", {"depth": 8, "width": 64})


def networks(data: Dataset) -> list[Recipe]:
    return [_PROPAGATION, Recipe("jknet", "jknet", "gcn", {"depth": 3}, _SPACE)]
