import subprocess
import sys

import pytest

from unsmooth.cli.main import main


@pytest.fixture
def folder(tmp_path):
    labels = "[/bold]", "é\a"
    rows = "".join(f"n{i},{i * i or ''},{labels[i % 2]}\n" for i in range(10))
    (tmp_path / "nodes.csv").write_text("id,[red]size,label\n" + rows, encoding="utf-8")
    (tmp_path / "edges.csv").write_text("source,target\nn0,n2\nn2,n0\nn0,n1\n")
    return tmp_path


def test_users_text_is_neither_markup_nor_terminal_codes(folder, capsys):
    assert main(["inspect", "--nodes", str(folder / "nodes.csv"), "--edges", str(folder / "edges.csv")]) == 0
    lines = {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()}
    assert {"Edges 2 (repeats merged: 1)", "Classes 2: [/bold] (5), é\\x07 (5)"} <= lines
    assert {"nodes.csv [red]size number 10.0%", "Homophily 0.50 (by chance, 0.62)"} <= lines


def test_it_needs_neither_torch_nor_a_unicode_terminal(folder):
    script = "import sys; from unsmooth.cli.main import main; sys.stdout.reconfigure(encoding='ascii');"
    script += "sys.exit(main(['inspect', '.']) or 'torch' in sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "\\xe9" in run.stdout
