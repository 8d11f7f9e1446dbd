from typing import Any

import pandas as pd

from unsmooth.api.load import load
from unsmooth.data.dataset import Dataset
from unsmooth.data.missing import blank
from unsmooth.data.splits import make_split
from unsmooth.errors import InputError
from unsmooth.measures.probe import probe_module
from unsmooth.studies.search.verdict import Fit
from unsmooth.training.ensemble import Ensemble
from unsmooth.training.model import Model
from unsmooth.training.probing import probe_model
from unsmooth.training.run import Result


def probe(model: Any, data: Any, *, layers: Any = None, **options: Any) -> pd.DataFrame:
    """The measures of each layer's state, one row per layer. The model is left as it was, and no test label is read.

    Args:
        model: Any PyG model, or what `train`, `fit` or `load_model` returns. Of an ensemble, its heaviest member.
        data: For a PyG model, a PyG `Data` or `Batch`, or what `load` returns. For ours, anything that `load` takes.
        layers: For a PyG model, as for `DeepSupervision`.
        options: For our models, those of `load`. The target, the split and the blanked cells are the training's.
    """
    if isinstance(ensemble := model.model if isinstance(model, Fit) else model, Ensemble):
        model = ensemble.members[0]
    if not isinstance(model, Result | Model):
        return probe_module(model, load(data, **options) if options else data, layers)
    if layers is not None:
        raise InputError("layers= is for PyG models. Ours are probed at every layer.")
    if (model := model.model if isinstance(model, Result) else model) is None:
        raise InputError("This run diverged, so it has no model to probe.")
    as_trained: dict[str, Any] = {"split": model.origin["split"], "missing": model.origin["missing"]}
    if model.encoding.get("reader") == "tables" and not isinstance(data, Dataset):
        as_trained["target"] = model.task.targets
    dataset = load(data, **as_trained | options)
    model.read(dataset)  # Refuses features that are not the model's.
    split = make_split(dataset, model.origin["seed"])
    return probe_model(model, blank(dataset, split, model.origin["seed"]), split)
