"""How long a run will take."""

from scipy import sparse

from unsmooth.data.dataset import Dataset
from unsmooth.training.settings import Settings

_PRODUCTS = {"sage": 2, "gin": 2, "gat": 1.5}  # Dense products in a layer, where it is not one.


def seconds_to_prepare(data: Dataset, settings: Settings) -> float:
    """For the features that are worked out before the first epoch."""
    steps = settings.depth * (settings.backbone.name == "ppr") + settings.flat().get("propagate.steps", 0)
    step = 3e-10 * data.x.shape[1] * (data.edge_index.shape[1] + 4 * data.num_nodes)
    return steps * step + len(data.y) * (2e-3 * settings.descriptors + 6e-4 * settings.atom_descriptors)


def seconds_per_epoch(data: Dataset, settings: Settings) -> float:
    """On one core. It is a rough fit to measured runs, and may be out by a factor of two or three."""
    nodes, backbone, width = data.num_nodes, settings.backbone.name, settings.width
    weightless = any(part.weightless for part in (settings.backbone, *settings.remedies))
    channels = max(data.task.outputs if weightless and settings.head == "none" else width, 16)
    is_sparse = isinstance(data.x, sparse.csr_array) and not settings.at("features")
    stored = 8 * data.x.size if is_sparse else nodes * data.x.shape[1]
    stored = len(data.labelled) * data.x.shape[1] if backbone == "ppr" and data.ptr is None else stored
    encoder = 4e-11 * stored * max(width, 64) + 3e-9 * nodes * width
    per_edge = {"gat": 0.8e-9, "mlp": 0, "gin": 0.3e-9 if data.edge_attr is None else 4e-9}.get(backbone, 0.3e-9)
    layer = channels * (3e-9 * nodes * (1 + len(settings.at("norm"))) + per_edge * data.edge_index.shape[1])
    layer += 0 if weightless else 8e-11 * nodes * width**2 * _PRODUCTS.get(backbone, 1)
    layers = 0 if backbone == "ppr" else settings.depth + 3 * len(settings.at("penalty"))
    batches = 1 if data.ptr is None else 1 + len(data.y) / settings.batch_size
    return encoder + layers * layer + batches * (1e-3 + 1.5e-4 * layers)
