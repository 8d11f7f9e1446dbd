import os
from collections.abc import Mapping
from typing import Any

import torch

from unsmooth.api.arguments import data_and_overrides
from unsmooth.api.output import model_with_predictions, publish_study, reserved
from unsmooth.data.dataset import Dataset
from unsmooth.data.missing import blank
from unsmooth.data.splits import make_split
from unsmooth.folder import Folder
from unsmooth.models.network import Network
from unsmooth.models.registry import resolve
from unsmooth.models.run import Result, run
from unsmooth.nn.backbones.adapter import Factory
from unsmooth.progress import say, shown
from unsmooth.records import Study, write_run
from unsmooth.results import MODEL_FILE
from unsmooth.training import ranks
from unsmooth.training.interrupts import finish
from unsmooth.training.process import parse_device


def train(
    data: Any = None,
    *,
    method: str = "plain",
    backbone: str | Factory = "gcn",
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
        settings: Settings by the names that `--set` takes, such as `{"tgcl.alpha": 0.5}`.
        out: A folder for the model, its predictions and its report.
        progress: Show a bar and notes on standard error.
        keywords: Settings such as `depth`, `width`, `epochs` or `lr`, and data options such as `split`.
    """
    with shown(progress and ranks.is_first()):
        dataset, overrides = data_and_overrides(data, settings, keywords)
        learner = resolve(dataset, method, backbone, overrides)
        ranks.require_batches(isinstance(learner, Network) and dataset.task.level.is_batched(learner.settings.batching))
        with reserved(out if ranks.is_first() else None, with_model=True) as folder:
            with ranks.together(parse_device(device)) as own_device:
                result = run(dataset, learner, seed, own_device)
            result = finish(lambda: result.remembering(dataset))[0]
            if folder:
                finish(lambda: _write(folder, dataset, result))
    return result


def _write(folder: Folder, data: Dataset, result: Result) -> None:
    write_run(folder, result)
    study = Study(kind="train", runs=[result.record])
    if result.model is not None:
        split = make_split(data, result.seed)
        columns = result.model.columns(blank(data, split, result.seed))
        publish_study(folder, study, model_with_predictions(result.model, data, columns, split))
    elif (folder.path / MODEL_FILE).exists():
        say(f"The earlier model in {folder.path} is kept, with its predictions and report.")
    else:
        publish_study(folder, study)
