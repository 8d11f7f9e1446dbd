"""A whole diagnosis: the controls, the verdict, the remedy and the advice."""

from dataclasses import replace

from unsmooth.errors import InputError
from unsmooth.findings import DiagnosisFindings, HopScore, encode
from unsmooth.measures.tsne import tsne
from unsmooth.records import Run
from unsmooth.studies.diagnosis.advice import advise, describe, try_remedy
from unsmooth.studies.diagnosis.controls import Scores, control_row, train_controls
from unsmooth.studies.diagnosis.experiments import Experiment, Experimenter
from unsmooth.studies.diagnosis.model_spec import Invocation, ModelSpec
from unsmooth.studies.diagnosis.result import Diagnosis
from unsmooth.studies.diagnosis.rules import judge, summarise


def diagnose(experimenter: Experimenter, spec: ModelSpec, call: Invocation, maps: bool = False) -> Diagnosis:
    """With `maps`, the records of the deep model and of its remedy also hold t-SNE maps."""
    if spec.learner(experimenter.data).settings.selection.trim is not None:
        raise InputError("trim would change the depth that is being diagnosed. Leave it out.")
    controls, experiments = train_controls(experimenter, spec)
    deep, evidence, rows = experiments[0], judge(controls), controls.rows()
    causes = [item.cause for item in evidence]
    remedy = try_remedy(experimenter, deep, controls, causes)
    if remedy:
        rows.append(control_row("remedy", f"With {describe(remedy.spec, deep)}.", Scores.of(remedy.run)))
    findings = DiagnosisFindings(
        **{name: getattr(deep.run, name) for name in ("data", "method", "backbone", "depth", "metric")},
        causes=causes,
        summary=summarise(controls, causes),
        evidence=evidence,
        controls=rows,
        hops=[HopScore(hops=hops, val=val) for hops, val in controls.hops.items()],
        advice=advise(experimenter, call, experiments, remedy, controls, causes),
        layers=controls.layers.to_dict("records"),
    )
    runs = [
        _with_tsne(experimenter, each) if maps and (each is deep or each is remedy) else each.run
        for each in filter(None, [*experiments, remedy])
    ]
    return Diagnosis(**encode(findings) | {"layers": controls.layers}, runs=runs)


def _with_tsne(experimenter: Experimenter, experiment: Experiment) -> Run:
    if experiment.states is None:
        return experiment.run
    states = experiment.states()
    layers = sorted({1, max(1, len(states) // 4), len(states)})
    return replace(
        experiment.run,
        details=experiment.run.details
        | {"tsne": tsne(states, experimenter.problem.data, experimenter.problem.split, layers)},
    )
