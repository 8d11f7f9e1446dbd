import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch

from unsmooth.api.arguments import backbone_or_model, data_and_overrides
from unsmooth.api.output import model_with_predictions, publish_study, reserved
from unsmooth.data.dataset import Dataset
from unsmooth.data.link_tasks import hold_out
from unsmooth.data.missing import blank
from unsmooth.data.splits import make_split
from unsmooth.errors import InputError
from unsmooth.folder import Folder
from unsmooth.models.customising import resolve_with_functions, without_functions
from unsmooth.models.model_function import Maker
from unsmooth.models.network import Network
from unsmooth.models.run import Result, run
from unsmooth.nn.backbones.adapter import Factory
from unsmooth.progress import say, shown
from unsmooth.records import Study, write_run
from unsmooth.results import MODEL_FILE
from unsmooth.training import ranks
from unsmooth.training.interrupts import finish
from unsmooth.training.own_functions import Epoch
from unsmooth.training.process import parse_device

if TYPE_CHECKING:
    from unsmooth.nn.calling import ArgumentsOf
    from unsmooth.nn.states import Layers


def train(
    data: Any = None,
    *,
    method: str = "plain",
    backbone: str | Factory = "gcn",
    model: Maker | None = None,
    layers: "Layers" = None,
    inputs: "ArgumentsOf | None" = None,
    callbacks: Iterable[Callable[[Epoch], object]] = (),
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    device: str | torch.device = "cpu",
    progress: bool = True,
    **keywords: Any,
) -> Result:
    """Train one model. The result has its scores (`train`, `val`, `test`), its whole record, and `model`.

    Ctrl-C ends the training and returns the best model so far. Under torchrun, the processes share the mini-batches.

    Args:
        data: Anything that `load` takes or returns.
        method: Remedies joined by `+`.
        backbone: A name, or a function of (in_channels, out_channels) that returns a PyG convolution.
        model: A function from depth to a new PyG model of your own, in place of `backbone`.
        layers: For that model, its layers as for `DeepSupervision`, if they are not found by themselves.
        inputs: For that model, a function from the PyG `Data` to its arguments.
        callbacks: Functions that get each epoch's `number`, `train_loss`, `val_loss` and `val`.
        settings: Settings by the names that `--set` takes, such as `{"tgcl.alpha": 0.5}`.
        out: A folder for the model, its predictions and its report.
        progress: Show a bar and notes on standard error.
        keywords: Settings such as `depth`, `width`, `epochs` or `lr`, and data options such as `split`.
            `metric` may be a function of labels and predictions, and `loss` one of logits and labels.
    """
    with shown(progress and ranks.is_first()):
        built_from = backbone_or_model(backbone, model, layers, inputs)
        if model is not None and ranks.launched():
            raise InputError("A model= of your own trains in one process. Start it without torchrun.")
        dataset, overrides = data_and_overrides(data, settings, keywords, keep_graphs=model is not None)
        learner = resolve_with_functions(dataset, method, built_from, overrides, callbacks)
        ranks.require_batches(isinstance(learner, Network) and dataset.task.level.is_batched(learner.settings.batching))
        with reserved(out if ranks.is_first() else None, with_model=True) as folder:
            with ranks.together(parse_device(device)) as own_device:
                result = run(dataset, learner, seed, own_device)
            result = replace(result, model=result.model and without_functions(result.model, dataset))
            result = finish(lambda: result.remembering(dataset))[0]
            if folder:
                finish(lambda: _write(folder, dataset, result))
    return result


def _write(folder: Folder, data: Dataset, result: Result) -> None:
    write_run(folder, result)
    study = Study(kind="train", runs=[result.record])
    if result.model is not None:
        data = hold_out(data, result.seed)
        split = make_split(data, result.seed)
        columns = result.model.columns(blank(data, split, result.seed))
        publish_study(folder, study, model_with_predictions(result.model, data, columns, split))
    elif (folder.path / MODEL_FILE).exists():
        say(f"The earlier model in {folder.path} is kept, with its predictions and report.")
    else:
        publish_study(folder, study)
