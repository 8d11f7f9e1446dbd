"""Which remedy is tried for the causes found."""

from collections.abc import Iterator

from unsmooth.studies.diagnosis import symptoms
from unsmooth.studies.diagnosis.control_plan import much_deeper
from unsmooth.studies.diagnosis.controls import Controls, Scores
from unsmooth.studies.diagnosis.experiments import Experiment, Experimenter
from unsmooth.studies.diagnosis.model_spec import ModelSpec

# For the first key that applies, the first remedy that the method lacks and can take is tried.
REMEDIES = {
    "diverged": ("batchnorm", "dsgnn"),
    "over-smoothing": ("dsgnn", "pairnorm", "residual"),
    "untrainable": ("dsgnn", "residual", "batchnorm"),
    "overfitting": ("dsgnn", "dropedge"),
    "over-squashing": ("prenorm", "dsgnn"),
}
CAUTIOUS_LR = 0.001


def try_remedy(experimenter: Experimenter, deep: Experiment, controls: Controls, causes: list[str]) -> Scores | None:
    """None if there is nothing to cure, or no remedy fits. It keeps the edges as given if that helped the model."""
    for candidate in _candidates(experimenter, deep, controls, causes):
        specs = [candidate]
        if symptoms.direction_helps(controls) and controls.directed.experiment and candidate.backbone != "mlp":
            specs.insert(0, candidate.with_settings(**controls.directed.experiment.spec.kept_of_edges))
        for spec in filter(experimenter.can_train, specs):
            return Scores.of("remedy", _describe(spec, deep), experimenter.train(spec), controls.train, controls.val)
    return None


def _describe(spec: ModelSpec, deep: Experiment) -> str:
    if spec.backbone == "mlp" and deep.spec.backbone != "mlp":
        return f"an MLP of depth {spec.overrides['depth']}"
    if spec.overrides.get("lr") != deep.spec.overrides.get("lr"):
        return f"a learning rate of {spec.overrides['lr']:g}"
    return str(spec)


def _candidates(
    experimenter: Experimenter, deep: Experiment, controls: Controls, causes: list[str]
) -> Iterator[ModelSpec]:
    spec = deep.spec
    if controls.deep.diverged and controls.shallow.diverged:
        yield spec.with_settings(lr=min(deep.run.settings["lr"] / 10, CAUTIOUS_LR))
    if "graph-unhelpful" in causes and spec.backbone != "mlp":
        shared = {name: value for name, value in spec.overrides.items() if "." not in name}
        shared = {name: value for name, value in shared.items() if name not in spec.kept_of_edges}
        yield ModelSpec(backbone="mlp", overrides=shared | {"depth": controls.shallow.depth})
    if pair := symptoms.gain_from_depth(controls):
        yield from _deeper_models(experimenter, spec, controls, pair[0])
    if symptoms.relief_from_squashing(controls) is controls.wider and controls.wider.experiment:
        yield controls.wider.experiment.spec
    # In a set of small graphs, a virtual node is a shortcut between all nodes. In one large graph it carries little.
    if "over-squashing" in causes and experimenter.data.task.level.many_graphs and spec.takes("virtualnode"):
        yield spec.with_remedy("virtualnode")
    findings = [*causes, "diverged"] if controls.deep.diverged else causes
    names = next((names for finding, names in REMEDIES.items() if finding in findings), ())
    yield from (spec.with_remedy(name) for name in names if spec.takes(name))


def _deeper_models(
    experimenter: Experimenter, spec: ModelSpec, controls: Controls, deeper: Scores
) -> Iterator[ModelSpec]:
    """The control that showed the gain comes first if no model could beat it."""
    if deeper.experiment and not controls.val.can_be_beaten(deeper.val):
        yield deeper.experiment.spec
    remedied = much_deeper(experimenter, spec, controls.deep.depth)
    depth = max(remedied.overrides["depth"], _fewest_hops(controls) if deeper.experiment is None else 0)
    yield remedied.with_settings(depth=depth)
    yield deeper.experiment.spec if deeper.experiment else spec.with_settings(depth=depth)


def _fewest_hops(controls: Controls) -> int:
    """The fewest weightless hops that the best number of them does not beat."""
    best = controls.weightless_farther.val
    return min(hop for hop, score in controls.hops.items() if not controls.val.beats(best, score))
