import re
import runpy
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "deep_supervision.py"


def test_a_wrapped_24_layer_gcn_learns_the_digits(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), "digits", "25"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    heads, val, test = map(float, re.findall(r"[\d.]+", capsys.readouterr().out))
    assert heads == 24
    assert min(val, test) > 0.8
