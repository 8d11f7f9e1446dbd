"""A whole diagnosis: the controls, the verdict, the remedy and the advice."""

from dataclasses import replace

from unsmooth.errors import InputError
from unsmooth.findings import DiagnosisFindings, HopScore, encode
from unsmooth.measures.tsne import tsne
from unsmooth.records import Run
from unsmooth.studies.diagnosis.advice import advise
from unsmooth.studies.diagnosis.control_plan import ControlPlan
from unsmooth.studies.diagnosis.experiments import Experiment, Experimenter
from unsmooth.studies.diagnosis.model_spec import Invocation, ModelSpec
from unsmooth.studies.diagnosis.result import Diagnosis
from unsmooth.studies.diagnosis.rules import judge
from unsmooth.studies.diagnosis.treatment import try_remedy
from unsmooth.studies.diagnosis.verdict import name_only_class, only_class, summarise


def diagnose(experimenter: Experimenter, spec: ModelSpec, call: Invocation, maps: bool = False) -> Diagnosis:
    """With `maps`, the first records of the deep model and of its remedy also hold t-SNE maps."""
    if spec.learner(experimenter.data).settings.selection.trim is not None:
        raise InputError("trim would change the depth that is being diagnosed. Leave it out.")
    controls = ControlPlan(experimenter, spec).run()
    deep, evidence = experimenter.experiments[0], judge(controls)
    causes = [item.cause for item in evidence]
    remedy = try_remedy(experimenter, deep, controls, causes)

    summary, predicted = summarise(controls, causes), only_class(deep.runs, experimenter.problem)
    if predicted is not None:
        summary += f" {name_only_class(predicted, experimenter.problem)}"
    findings = DiagnosisFindings(
        **{name: getattr(deep.run, name) for name in ("data", "method", "backbone", "depth", "metric")},
        causes=causes,
        summary=summary,
        evidence=evidence,
        controls=controls.rows() + ([remedy.row()] if remedy else []),
        hops=[HopScore(hops=hop, val=score.mean) for hop, score in controls.hops.items()],
        advice=advise(experimenter, call, controls, remedy, causes),
        layers=controls.layers.to_dict("records"),
        seeds=len(deep.runs),
        only_class=predicted,
        range=controls.layers.attrs.get("range"),
        influence=controls.layers.attrs.get("influence", []),
    )

    runs = []
    for experiment in experimenter.experiments:
        is_mapped = maps and experiment in (deep, remedy and remedy.experiment)
        runs += [_with_tsne(experimenter, experiment) if is_mapped else experiment.run, *experiment.runs[1:]]
    return Diagnosis(**encode(findings) | {"layers": controls.layers}, runs=runs)


def _with_tsne(experimenter: Experimenter, experiment: Experiment) -> Run:
    if experiment.states is None or not (states := experiment.states()):
        return experiment.run
    problem = experimenter.problem
    layers = sorted({1, max(1, len(states) // 4), len(states)})
    maps = tsne(states, problem.data, problem.split, layers)
    return replace(experiment.run, details=experiment.run.details | {"tsne": maps})
