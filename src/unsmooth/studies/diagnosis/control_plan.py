"""Which controls are trained. Three always are, and each other one only where its score could change the verdict."""

from dataclasses import replace
from typing import Any

import pandas as pd

from unsmooth.measures.influence import farthest_distance
from unsmooth.measures.layers import MEASURES
from unsmooth.studies.diagnosis import symptoms
from unsmooth.studies.diagnosis.controls import Controls, Scores
from unsmooth.studies.diagnosis.experiments import Experimenter, Rewiring
from unsmooth.studies.diagnosis.model_spec import ModelSpec
from unsmooth.studies.diagnosis.shortcuts import shortcuts
from unsmooth.studies.diagnosis.standard_error import Score, StandardError
from unsmooth.studies.diagnosis.weightless import scores_by_hops

SHALLOW_DEPTH = 2
COSTLY_DEPTH = 16
LEAST_WIDER = 128


def much_deeper(experimenter: Experimenter, spec: ModelSpec, depth: int) -> ModelSpec:
    """The model at four times its depth, or twice if that is costly, with what lets it use that depth.

    A GCN blends a node with its neighbours, which can hide a far signal at any depth. SAGE keeps the two apart.
    """
    deeper = spec.with_settings(depth=max(2 * depth, min(4 * depth, COSTLY_DEPTH)))
    candidates = [deeper.with_remedy("prenorm" if spec.model is None else "dsgnn")]
    if spec.model is None and spec.backbone == "gcn":
        candidates.insert(0, replace(candidates[0], backbone="sage"))
    return next(filter(experimenter.can_train, candidates), deeper)


class ControlPlan:
    """Trains the controls of one model, in stages that each read the scores so far."""

    def __init__(self, experimenter: Experimenter, spec: ModelSpec) -> None:
        self.experimenter, self.problem = experimenter, experimenter.problem
        self.learner = spec.learner(experimenter.data)
        self.spec, self.depth = spec.with_settings(depth=self.learner.depth), self.learner.depth
        task, y, split = self.problem.task, self.problem.data.y, self.problem.split
        self.train, self.val = StandardError.of(task, y[split.train]), StandardError.of(task, y[split.val])

    def run(self) -> Controls:
        basic = controls = self._basic_controls()
        if not controls.hops:  # No message is passed, so there is nothing to reach and no bottleneck.
            return controls
        if self._may_be_too_shallow(controls):
            controls = self._with_remedied_deeper(self._with_deeper(controls))
        if self._may_be_squashed(controls):
            controls = self._with_wider(self._with_shortcuts(controls))
        controls = self._with_direction(controls)
        if symptoms.edges_add_nothing(basic) and not symptoms.edges_add_nothing(controls):
            controls = self._with_improved_edgeless(controls)
        return controls

    def _scores(self, name: str, description: str, spec: ModelSpec, rewiring: Rewiring | None = None) -> Scores:
        return Scores.of(name, description, self.experimenter.train(spec, rewiring), self.train, self.val)

    def _basic_controls(self) -> Controls:
        spec, depth, no_edges = self.spec, self.depth, self.experimenter.no_edges
        has_edges = len(self.problem.data.edges.undirected) > 0
        operator = self.learner.aggregation if has_edges else None
        fewer = min(SHALLOW_DEPTH, depth - 1)
        shallow_spec = spec.with_settings(depth=fewer)

        deep = self._scores("deep", f"the model as given, at depth {depth}", spec)
        shallow = self._scores("shallow", f"the same model at depth {fewer}", shallow_spec) if fewer else deep
        deep_edgeless, shallow_edgeless, hops = deep, shallow, {}
        if operator:
            description = f"the same model at depth {depth} without edges"
            deep_edgeless = shallow_edgeless = self._scores("deep without edges", description, spec, no_edges)
            if fewer:
                description = f"the same model at depth {fewer} without edges"
                shallow_edgeless = self._scores("shallow without edges", description, shallow_spec, no_edges)
            hops = scores_by_hops(self.problem, self.learner.settings, operator)
        probe = self.experimenter.train(spec).probe
        return Controls(
            deep=deep,
            shallow=shallow,
            deep_edgeless=deep_edgeless,
            shallow_edgeless=shallow_edgeless,
            hops={hop: Score(score) for hop, score in hops.items()},
            layers=probe() if probe else pd.DataFrame(columns=["layer", *MEASURES]),
            has_edges=has_edges,
            train=self.train,
            val=self.val,
        )

    def _may_be_too_shallow(self, controls: Controls) -> bool:
        """A model can lose to a shallower one and still gain from much more depth, as a GCN does on minesweeper.

        So that spares the deeper controls only where they are costly, and the graph is not about to be called useless.
        """
        if not self.val.can_be_beaten(symptoms.baseline(controls)):
            return False
        suffers = controls.deep.val.is_missing or (self.depth >= COSTLY_DEPTH and symptoms.depth_hurts(controls))
        if suffers and not symptoms.edges_add_nothing(controls):
            return False
        return self.depth < COSTLY_DEPTH or self.depth < farthest_distance(self.problem.data)

    def _may_be_squashed(self, controls: Controls) -> bool:
        """A squashed signal is missing on the training rows too, so a model that learns to fit those is spared."""
        deep, val = controls.deep, self.val
        fits = val.learns(deep.val) and val.gain(val.perfect, deep.train) < val.gain(val.perfect, deep.val) / 2
        suffers = deep.val.is_missing or symptoms.depth_hurts(controls) or symptoms.fails_without_edges(controls)
        if self.depth == 1 or fits or suffers:
            return False
        return val.can_be_beaten(val.best(symptoms.baseline(controls), controls.deeper.val))

    def _with_deeper(self, controls: Controls) -> Controls:
        spec = self.spec.with_settings(depth=2 * self.depth)
        if not self.experimenter.can_train(spec):
            return controls
        return replace(controls, deeper=self._scores("deeper", f"the same model at depth {2 * self.depth}", spec))

    def _with_remedied_deeper(self, controls: Controls) -> Controls:
        """The deeper model may have failed to train, and the linear probe may have missed the signal."""
        spec = much_deeper(self.experimenter, self.spec, self.depth)
        is_new = spec != self.spec.with_settings(depth=2 * self.depth)
        if symptoms.gain_from_depth(controls) or not is_new or not self.experimenter.can_train(spec):
            return controls
        controls = replace(controls, remedied_deeper=self._scores("much deeper", str(spec), spec))
        if not symptoms.improves(controls, controls.remedied_deeper):
            return controls
        counterpart = spec.with_settings(depth=self.depth)
        if counterpart == self.spec:
            return replace(controls, remedied=controls.deep)
        return replace(controls, remedied=self._scores(f"with {spec.method_name}", str(counterpart), counterpart))

    def _with_shortcuts(self, controls: Controls) -> Controls:
        if self.problem.data.links is not None:  # The shortcuts that run over a training link would give it away.
            return controls
        for span, edges in shortcuts(self.problem.data.edges, self.depth):
            rewiring, layers = Rewiring(f"with shortcuts of up to {span} hops", edges), self.depth // span
            if not self.experimenter.can_train(self.spec, rewiring):
                continue
            description = f"the same model at depth {layers} {rewiring.name}"
            shortcut = self._scores("shortcuts", description, self.spec.with_settings(depth=layers), rewiring)
            if symptoms.outdoes_depth(controls, shortcut):
                description = f"the same model at depth {self.depth} {rewiring.name}"
                deep = self._scores("deep with shortcuts", description, self.spec, rewiring)
                return self._with_deeper(replace(controls, shortcut=shortcut, deep_shortcut=deep))
            controls = replace(controls, shortcut=controls.best(shortcut, controls.shortcut))
        return controls

    def _with_wider(self, controls: Controls) -> Controls:
        """The width of a user's own model is not ours to set."""
        width = max(2 * self.learner.settings.architecture.width, LEAST_WIDER)
        spec = self.spec.with_settings(width=width)
        if symptoms.relief_from_squashing(controls) or spec.model is not None or not self.experimenter.can_train(spec):
            return controls
        controls = replace(controls, wider=self._scores("wider", f"the same model at width {width}", spec))
        if not symptoms.outdoes_depth(controls, controls.wider):
            return controls
        description = f"depth {controls.shallow.depth} at width {width}"
        shallow = self._scores("wider and shallow", description, spec.with_settings(depth=controls.shallow.depth))
        return self._with_deeper(replace(controls, wider_shallow=shallow))

    def _with_direction(self, controls: Controls) -> Controls:
        better, kept = controls.best(controls.shallow, controls.deep), self._edge_settings()
        spec = self.spec.with_settings(depth=better.depth, **kept)
        if not kept or not self.val.can_be_beaten(better.val) or not self.experimenter.can_train(spec):
            return controls
        return replace(controls, directed=self._scores("edges as given", str(spec), spec))

    def _edge_settings(self) -> dict[str, Any]:
        """The settings that keep what the edges hold and the model ignores. A user's own model has no such settings."""
        edges, settings = self.problem.data.edges, self.learner.flat()
        present = {"direction": edges.is_directed, "edge_types": len(edges.type_names) > 1}
        return {name: "keep" for name, is_present in present.items() if is_present and settings.get(name) == "ignore"}

    def _with_improved_edgeless(self, controls: Controls) -> Controls:
        """The control that beat the models without edges may owe that to its remedy or its width, not to the edges."""
        best = controls.best_with_edges
        if best.experiment is None or best not in (controls.remedied_deeper, controls.remedied, controls.wider):
            return controls
        description, no_edges = f"{best.description} without edges", self.experimenter.no_edges
        edgeless = self._scores("best without edges", description, best.experiment.spec, no_edges)
        return replace(controls, improved_edgeless=edgeless)
