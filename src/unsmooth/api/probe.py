from typing import Any

import pandas as pd

from unsmooth.api.load import load
from unsmooth.data.missing import blank
from unsmooth.data.splits import make_split
from unsmooth.errors import InputError
from unsmooth.measures.probe import probe_module
from unsmooth.training.model import Model
from unsmooth.training.probing import probe_model
from unsmooth.training.run import Result


def probe(model: Any, data: Any, *, layers: Any = None, seed: int | None = None) -> pd.DataFrame:
    """The measures of each layer's state, one row per layer. The model is left as it was, and no test label is read.

    Args:
        model: Any PyG model, or what `train` or `load_model` returns.
        data: For a PyG model, a PyG `Data` or `Batch`, or what `load` returns. For ours, anything that `load` takes.
        layers: For a PyG model, as for `DeepSupervision`.
        seed: For our models, the seed of the split. By default that of the result, or 0.
    """
    if not isinstance(model, Result | Model):
        return probe_module(model, data, layers)
    if layers is not None:
        raise InputError("layers= is for PyG models. Ours are probed at every layer.")
    if isinstance(model, Result):
        model, seed = model.model, model.seed if seed is None else seed
    if model is None:
        raise InputError("This run diverged, so it has no model to probe.")
    dataset = load(data)
    model.read(dataset)  # Refuses features that are not the model's.
    split = make_split(dataset, seed or 0)
    return probe_model(model, blank(dataset, split, seed or 0), split)
