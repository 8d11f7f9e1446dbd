import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest
import torch
from samples import node_data
from torch import nn

import unsmooth
from unsmooth import InputError
from unsmooth.models.registry import resolve
from unsmooth.models.run import describe
from unsmooth.remedies import REMEDIES
from unsmooth.testing import check_remedy

pytestmark = pytest.mark.usefixtures("own_remedies")
SMALL = {"depth": 3, "width": 8, "epochs": 3, "progress": False}


class Applied(nn.Module):
    def __init__(self, function, width):
        super().__init__()
        self.function, self.scale, self.noise = function, nn.Parameter(torch.ones(width)), torch.rand(())

    def forward(self, state, graph):
        return self.scale * self.function(self, state)


def registered(function=lambda module, state: state.tanh(), called="mine"):
    @unsmooth.register
    @dataclass(frozen=True, kw_only=True)
    class Mine(unsmooth.Remedy):
        name = called
        shift: "float" = 0.0
        mode: Literal["a", "b"] | None = None

        def norm(self, site):
            return Applied(lambda module, state: function(module, state) + self.shift, site.outputs)

    return Mine


def test_it_trains_with_its_settings_and_is_loaded_only_once_it_is_registered(tmp_path):
    registered()
    data = node_data()
    result = unsmooth.train(data, method="mine+dsgnn", settings={"mine.shift": "-0.5"}, **SMALL)
    assert (result.method, result.settings["mine.shift"], result.settings["mine.mode"]) == ("dsgnn+mine", -0.5, None)
    assert result.history != unsmooth.train(data, method="mine+dsgnn", **SMALL).history
    result.model.save(tmp_path)
    del REMEDIES["mine"]
    with pytest.raises(InputError, match="remedy 'mine', whose code is not saved"):
        unsmooth.load_model(tmp_path)
    registered()
    assert unsmooth.load_model(tmp_path).predict(data).equals(result.model.predict(data))
    with pytest.raises(InputError, match="pairnorm and mine conflict"):
        resolve(data, "mine+pairnorm")


def test_it_can_be_diagnosed():
    registered()
    found = unsmooth.diagnose(node_data(), method="mine", **SMALL)
    assert (found.method, len(found.layers), found.runs[0].settings["mine.shift"]) == ("mine", 3, 0)


def test_a_changed_remedy_has_another_key_and_the_order_of_registering_is_immaterial():
    def key():
        return describe(data, resolve(data, "mine"), 0).key

    data = node_data()
    registered()
    first = key()
    registered(called="another")
    registered()
    assert (key(), list(REMEDIES)[-2:]) == (first, ["another", "mine"])
    registered(lambda module, state: state.relu())
    assert key() != first


def test_the_contract_holds_for_a_sound_remedy_and_for_one_that_objects_to_graphs():
    check_remedy(registered())
    check_remedy("labels")


@pytest.mark.parametrize(
    ("function", "rule"),
    [
        (lambda module, state: state / 0, "must be finite"),
        (lambda module, state: nn.functional.dropout(state), "Evaluation must give the same"),
        (lambda module, state: state * (random.random() if module.training else 1), "The seed must decide"),
        (lambda module, state: state * module.noise, "Reloading must keep"),
        (lambda module, state: state - state[0], "Renumbering the nodes"),
        (lambda module, state: state - state.mean(0), "other graphs of its batch"),
    ],
)
def test_the_contract_names_the_rule_that_a_remedy_breaks(function, rule):
    with pytest.raises(AssertionError, match=rule):
        check_remedy(registered(function))


@pytest.mark.parametrize(
    ("attributes", "annotations", "message"),
    [
        ({"name": "My remedy"}, {}, "needs a name"),
        ({"name": "dsgnn"}, {}, "is taken"),
        ({"name": "gat"}, {}, "is taken"),
        ({"norm": unsmooth.Remedy.norm}, {}, "would do nothing"),
        ({}, {"rate": float}, r"mine\.rate needs .* a default"),
        ({"sizes": (1, 2)}, {"sizes": tuple}, "a type that can be typed"),
        ({}, {"name": str}, "is no setting"),
    ],
)
def test_a_class_that_cannot_be_a_remedy_is_refused(attributes, annotations, message):
    members = {"name": "mine", "norm": print, "__annotations__": annotations} | attributes
    with pytest.raises(InputError, match=message):
        unsmooth.register(dataclass(frozen=True, kw_only=True)(type("Mine", (unsmooth.Remedy,), members)))


def test_fields_without_the_dataclass_decorator_are_refused():
    class Mine(unsmooth.Remedy):
        name, norm = "mine", print
        rate: float = 0.1

    with pytest.raises(InputError, match="needs @dataclass"):
        unsmooth.register(Mine)


def test_a_readout_needs_only_the_public_types():
    class Mean(unsmooth.Readout):
        def __init__(self, site):
            super().__init__(site)
            self.head = nn.Linear(site.inputs, site.outputs)

        def keep(self, state, scope):
            return self.scored(state, scope)

        def forward(self, parts, initial, last, scope):
            return self.head(torch.cat(parts).mean(0))[None]

    @unsmooth.register
    class Averaged(unsmooth.Remedy):
        name = "averaged"

        def readout(self, site):
            return Mean(site)

    check_remedy(Averaged)


def test_the_page_on_extending():
    page, names = (Path(__file__).parents[2] / "docs" / "extending.md").read_text("utf-8"), {"__name__": __name__}
    exec("".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)), names)
    assert (names["result"].metric, len(names["epochs"])) == ("macro_f1", 20)
    assert names["result"].test > 0.5
