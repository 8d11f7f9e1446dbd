import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import torch

from unsmooth.api.arguments import data_and_overrides
from unsmooth.data.options import DataOptions
from unsmooth.errors import InputError
from unsmooth.folder import Folder
from unsmooth.nn.backbones.pyg import Factory
from unsmooth.nn.states import Layers
from unsmooth.progress import shown
from unsmooth.records import RECORD_FILES, Study, write_run, write_study
from unsmooth.studies.diagnosis import study
from unsmooth.studies.diagnosis.findings import Diagnosis
from unsmooth.studies.diagnosis.recipe import Invocation, Maker, Recipe
from unsmooth.studies.diagnosis.trial import Bench
from unsmooth.training.inputs import parse_device
from unsmooth.training.run import describe

DEPTH = 32


def diagnose(
    data: Any = None,
    model: Maker | None = None,
    *,
    method: str = "plain",
    backbone: str | Factory = "gcn",
    layers: Layers = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    device: str | torch.device = "cpu",
    progress: bool = True,
    **keywords: Any,
) -> Diagnosis:
    """Find out why a model fails at depth, by training it beside its controls, and try a remedy.

    The result has `causes`, `evidence`, `advice` and `layers`, and prints as a short report. No test label is scored.

    Args:
        data: Anything that `load` takes or returns.
        model: A function from depth to a new PyG model of your own, in place of `method` and `backbone`.
        method: Remedies joined by `+`.
        backbone: A name, or a function of (in_channels, out_channels) that returns a PyG convolution.
        layers: Of your own model, as names or a class, if they are not found by themselves.
        settings: As for `--set`, such as `{"tgcl.alpha": 0.5}`.
        out: A folder for the records and the report.
        progress: Show bars and notes on standard error.
        keywords: Settings such as `depth` (32 by default), `epochs` or `lr`, and data options such as `split`.
    """
    if model is not None and (method, backbone) != ("plain", "gcn"):
        raise InputError("model= takes the place of method= and backbone=. Leave those out.")
    if model is None and layers is not None:
        raise InputError("layers= is for your own model. For the number of layers, use depth=.")
    with shown(progress):
        dataset, given = data_and_overrides(data, settings, keywords)
        overrides = {"depth": DEPTH} | {name.strip().lower(): value for name, value in given.items()}
        recipe = Recipe(method=method, backbone=backbone, overrides=overrides, model=model, layers=layers)
        seed = describe(dataset, recipe.settings(dataset), seed).seed  # Refuses bad settings before any work.
        bench, folder = Bench(dataset, seed, parse_device(device)), None if out is None else Folder(out)
        if folder:
            _claim(folder)
        options = DataOptions.of(**{field.name: keywords.get(field.name) for field in dataclasses.fields(DataOptions)})
        call = Invocation(source=data, options=options, seed=seed, device=str(device))
        diagnosis = study.diagnose(bench, recipe, call, maps=folder is not None)
        if folder:
            _write(folder, diagnosis)
    return diagnosis


def _claim(folder: Folder) -> None:
    from unsmooth.report.page import claim_report  # Matplotlib is slow to import, and needed only here.

    folder.claim(*RECORD_FILES)
    claim_report(folder)


def _write(folder: Folder, diagnosis: Diagnosis) -> None:
    from unsmooth.report.page import write_report

    for run in diagnosis.runs:
        write_run(folder, run)
    write_study(folder, "diagnose", [run.key for run in diagnosis.runs], diagnosis.findings())
    write_report(Study(kind="diagnose", runs=diagnosis.runs, findings=diagnosis.findings()), folder)
