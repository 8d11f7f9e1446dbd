from typing import Any

import pandas as pd

from unsmooth.api.load import load
from unsmooth.data.dataset import Dataset
from unsmooth.data.link_tasks import hold_out
from unsmooth.data.missing import blank
from unsmooth.data.schema import TableSchema
from unsmooth.data.splits import make_split
from unsmooth.errors import InputError
from unsmooth.measures.module_probe import probe_module
from unsmooth.models.ensemble import Ensemble
from unsmooth.models.model import Model
from unsmooth.models.network_model import NetworkModel
from unsmooth.models.own_model import OwnModel
from unsmooth.models.probing import probe_model
from unsmooth.models.run import Result
from unsmooth.nn.pyg_graphs import read_keeping_graphs
from unsmooth.studies.search.conclusion import Fit
from unsmooth.tasks.link_level import LinkLevel


def probe(model: Any, data: Any, *, layers: Any = None, inputs: Any = None, **options: Any) -> pd.DataFrame:
    """The measures of each layer's state, one row per layer. The model is left as it was, and no test label is read.

    The table's `attrs` hold the model's `range` in hops, and its `influence`: the share from 0, 1, 2, ... hops away.

    Args:
        model: Any PyG model, or what `train`, `fit` or `load_model` returns. Of an ensemble, its heaviest network.
        data: For a PyG model, a PyG `Data` or `Batch`, or what `load` returns. For ours, anything that `load` takes.
        layers: For a PyG model, as for `DeepSupervision`.
        inputs: For a PyG model, a function from the `Data` to its arguments.
        options: For our models, those of `load`. The target, the split and the blanked cells are the training's.
    """
    if not isinstance(model, Result | Fit | Model):
        return probe_module(model, load(data, **options) if options else data, layers, inputs)
    if layers is not None or inputs is not None:
        raise InputError("layers= is for PyG models, and so is inputs=. Ours are probed at every layer.")
    model = model if isinstance(model, Model) else model.model
    model = model.network if isinstance(model, Ensemble) else model
    if not isinstance(model, NetworkModel | OwnModel):
        raise InputError(
            "Only a trained network has layers to probe. This run diverged, or gave a model of another kind."
        )
    as_trained: dict[str, Any] = {"split": model.origin.split, "missing": model.origin.missing}
    if isinstance(level := model.task.level, LinkLevel):
        directed = {"directed": "yes", "undirected": "no"}.get(level.kind)
        as_trained |= {} if isinstance(data, Dataset) else {"task": "link", "directed": directed}
    elif isinstance(model.encoding, TableSchema) and not isinstance(data, Dataset):
        as_trained["target"] = model.task.target.names

    def read(source: Any) -> Dataset:
        return load(source, **as_trained | options)

    dataset = read_keeping_graphs(data, read) if isinstance(model, OwnModel) else read(data)
    model.read(dataset)  # Refuses features that are not the model's.
    dataset = hold_out(dataset, model.origin.seed)
    split = make_split(dataset, model.origin.seed)
    dataset = blank(dataset, split, model.origin.seed)
    return model.probe(dataset, split) if isinstance(model, OwnModel) else probe_model(model, dataset, split)
