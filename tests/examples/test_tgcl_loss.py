import re
import runpy
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "tgcl_loss.py"


def test_the_loss_falls_and_a_10_layer_gcn_learns_the_digits(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), "digits", "60"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    first, last, test = map(float, re.findall(r"[\d.]+", capsys.readouterr().out))
    assert last < first - 1
    assert test > 0.6
