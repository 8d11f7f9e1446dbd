"""What a program can depend on: names, arguments, flags, settings and JSON keys, each as one line of text.

`python tests/promises/surface.py > tests/promises/released.txt`, run on a release, records that release's lines.
"""

import contextlib
import inspect
import io
import json
import re
import tempfile
from pathlib import Path

import unsmooth
from unsmooth.cli.main import main

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
COMMANDS = "inspect", "train", "sweep", "diagnose", "fit", "predict", "reproduce", "report", "methods"
KEYED_BY_THE_DATA = "class_counts", "plans"


def printed(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main([str(word) for word in words]) == 0
    return out.getvalue()


def signature(name, function):
    """A positional argument is promised its place as well as its name and default."""
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            yield f"argument {name}(**)"
            continue
        place = "*" if parameter.kind is parameter.KEYWORD_ONLY else place
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"argument {name}({place}: {parameter.name}{default})"


def names():
    for module in (unsmooth, unsmooth.nn, unsmooth.measures):
        for name in module.__all__:
            value, full_name = getattr(module, name), f"{module.__name__}.{name}"
            yield f"name {full_name}"
            if callable(value) and not name.startswith("Input") and module is not unsmooth.nn:
                yield from signature(full_name, value)
    model = unsmooth.load_model(FIXTURES / "nodes")
    for method in ("predict", "embed", "save"):
        yield from signature(f"model.{method}", getattr(model, method))


def flags():
    for command in COMMANDS:
        for flag in re.findall(r"^│[ *]+(--[a-z-]+)", printed(command, "--help"), re.MULTILINE):
            yield f"flag {command} {flag}"


def settings():
    listing = json.loads(printed("methods", "--json"))
    yield from keys("methods", listing)
    for component in (*listing["methods"], *listing["backbones"], {"name": "shared", "settings": listing["settings"]}):
        yield f"component {component['name']}"
        for setting in component["settings"]:
            yield f"setting {setting['name']}"


def keys(path, value):
    if isinstance(value, list):
        for item in value:
            yield from keys(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"key {path}.{key}"
            if key not in (*KEYED_BY_THE_DATA, "defaults"):
                yield from keys(f"{path}.{key}", item)


def outputs():
    nodes, molecules = FIXTURES / "nodes" / "input", FIXTURES / "molecules" / "input" / "molecules.csv"
    short = "digits", "--epochs", 2, "--width", 8
    with tempfile.TemporaryDirectory() as folder:
        calls = [
            ("inspect", nodes),
            ("inspect", molecules),
            ("train", *short, "--method", "dsgnn", "--out", f"{folder}/model"),
            ("predict", f"{folder}/model", "digits", "--out", f"{folder}/predictions.csv"),
            ("report", f"{folder}/model"),
            ("sweep", *short, "--methods", "plain", "--depths", 2, "--seeds", 1, "--out", f"{folder}/sweep"),
            ("diagnose", *short, "--depth", 3),
            ("reproduce", "dsgnn-figure-7", "--dry-run"),
        ]
        for call in calls:
            found = json.loads(printed(*call, "--json"))
            if call[0] == "diagnose":  # The numbers that an item of evidence holds depend on its cause.
                found["evidence"] = [{key: item[key] for key in ("cause", "sentence")} for item in found["evidence"]]
            yield from keys(call[0], found)


def fit_keys(summary):
    """A search takes long, so the test that runs one anyway checks these. Settings depend on the winning recipe."""
    return keys("fit", summary | {"settings": None, "reliability": None})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        summary = json.loads(printed("fit", "digits", "--budget", "40s", "--out", out, "--json"))
    print("\n".join(sorted({*names(), *flags(), *settings(), *outputs(), *fit_keys(summary)})))
