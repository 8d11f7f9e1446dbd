"""A whole diagnosis: the controls, the verdict, the remedy and the advice."""

from dataclasses import replace

from unsmooth.errors import InputError
from unsmooth.measures.tsne import tsne
from unsmooth.records import Run
from unsmooth.studies.diagnosis.advice import advise, describe, try_remedy
from unsmooth.studies.diagnosis.controls import Scores, control_row, train_controls
from unsmooth.studies.diagnosis.findings import Diagnosis
from unsmooth.studies.diagnosis.recipe import Invocation, Recipe
from unsmooth.studies.diagnosis.rules import judge, summarise
from unsmooth.studies.diagnosis.trial import Bench, Trial


def diagnose(bench: Bench, recipe: Recipe, call: Invocation, maps: bool = False) -> Diagnosis:
    """With `maps`, the records of the deep model and of its remedy also hold t-SNE maps."""
    if recipe.settings(bench.data).trim is not None:
        raise InputError("trim would change the depth that is being diagnosed. Leave it out.")
    controls, trials = train_controls(bench, recipe)
    deep, evidence, rows = trials[0], judge(controls), controls.rows()
    causes = [item["cause"] for item in evidence]
    remedy = try_remedy(bench, deep, controls, causes)
    if remedy:
        rows.append(control_row("remedy", f"With {describe(remedy.recipe, deep)}.", Scores.of(remedy.run)))
    return Diagnosis(
        **{name: getattr(deep.run, name) for name in ("data", "method", "backbone", "depth", "metric")},
        causes=causes,
        summary=summarise(controls, causes),
        evidence=evidence,
        controls=rows,
        hops=[{"hops": hops, "val": val} for hops, val in controls.hops.items()],
        advice=advise(bench, call, trials, remedy, controls, causes),
        layers=controls.layers,
        runs=[_mapped(bench, t) if maps and (t is deep or t is remedy) else t.run for t in [*trials, remedy] if t],
    )


def _mapped(bench: Bench, trial: Trial) -> Run:
    if trial.states is None:
        return trial.run
    states = trial.states()
    layers = sorted({1, max(1, len(states) // 4), len(states)})
    return replace(trial.run, details=trial.run.details | {"tsne": tsne(states, bench.visible, bench.split, layers)})
