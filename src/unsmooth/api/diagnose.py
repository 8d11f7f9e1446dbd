import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import torch

from unsmooth.api.arguments import data_and_overrides
from unsmooth.api.output import publish_study, reserved
from unsmooth.data.options import DataOptions
from unsmooth.errors import InputError
from unsmooth.models.model_function import Maker
from unsmooth.nn.backbones.adapter import Factory
from unsmooth.nn.calling import ArgumentsOf
from unsmooth.nn.states import Layers
from unsmooth.progress import shown
from unsmooth.records import Study, write_run
from unsmooth.studies.diagnosis import procedure
from unsmooth.studies.diagnosis.experiments import Experimenter
from unsmooth.studies.diagnosis.model_spec import Invocation, ModelSpec
from unsmooth.studies.diagnosis.result import Diagnosis
from unsmooth.training.process import parse_device

DEPTH = 32


def diagnose(
    data: Any = None,
    model: Maker | None = None,
    *,
    method: str = "plain",
    backbone: str | Factory = "gcn",
    layers: Layers = None,
    inputs: ArgumentsOf | None = None,
    seed: int = 0,
    seeds: int = 1,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    device: str | torch.device = "cpu",
    progress: bool = True,
    **keywords: Any,
) -> Diagnosis:
    """Find out why a model fails at its depth, by training it beside its controls, and try a remedy.

    The result has `causes`, `evidence`, `advice` and `layers`, and prints as a short report. No test label is scored.

    Args:
        data: Anything that `load` takes or returns.
        model: A function from depth to a new PyG model of your own, in place of `method` and `backbone`.
        method: Remedies joined by `+`.
        backbone: A name, or a function of (in_channels, out_channels) that returns a PyG convolution.
        layers: The layers of your own model, as names or a class, if they are not found by themselves.
        inputs: For your own model, a function from the PyG `Data` to its arguments.
        seeds: How many times each model is trained, with the seeds from `seed` on. All share the split of `seed`.
        settings: Settings by the names that `--set` takes, such as `{"tgcl.alpha": 0.5}`.
        out: A folder for the records and the report.
        progress: Show bars and notes on standard error.
        keywords: Settings such as `depth` (32 by default), `epochs` or `lr`, and data options such as `split`.
    """
    if model is not None and (method, backbone) != ("plain", "gcn"):
        raise InputError("model= takes the place of method= and backbone=. Leave those out.")
    if model is None and layers is not None:
        raise InputError("layers= is for your own model. For the number of layers, use depth=.")
    if model is None and inputs is not None:
        raise InputError("inputs= says how a model= of your own is called, and there is none.")
    with shown(progress):
        dataset, given = data_and_overrides(data, settings, keywords, keep_graphs=model is not None)
        overrides = {"depth": DEPTH} | {name.strip().lower(): value for name, value in given.items()}
        spec = ModelSpec(
            method=method, backbone=backbone, overrides=overrides, model=model, layers=layers, inputs=inputs
        )
        experimenter = Experimenter(dataset, seed, seeds, spec.learner(dataset).metric, parse_device(device))
        options = DataOptions.of(**{field.name: keywords.get(field.name) for field in dataclasses.fields(DataOptions)})
        call = Invocation(source=data, options=options, seed=int(seed), seeds=int(seeds), device=str(device))
        with reserved(out, with_model=False) as folder:
            diagnosis = procedure.diagnose(experimenter, spec, call, maps=folder is not None)
            if folder:
                for run in diagnosis.runs:
                    write_run(folder, run)
                publish_study(folder, Study(kind="diagnose", runs=diagnosis.runs, findings=diagnosis.findings()))
    return diagnosis
