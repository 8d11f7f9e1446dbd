"""The manual says what the product does."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from unsmooth.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / "docs" / page).read_text("utf-8"), re.M | re.S)
    return [code for kind, code in found if kind == language]


def run_commands(page, command):
    for line in "".join(blocks(page, "")).splitlines():
        status, _, err = command(*shlex.split(line)[1:])
        assert status == 0, err


def test_the_walkthroughs(command, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    run_commands("walkthroughs.md", command)
    known, guessed = (
        pd.read_csv("examples/customers/nodes.csv")["segment"],
        pd.read_csv("out/segments.csv")["prediction"],
    )
    assert guessed.notna().all()
    assert (guessed == known)[known.notna()].mean() > 0.8
    logp = pd.read_csv("out/logp.csv")
    assert list(logp["reason"].notna()) == [False, False, True, False]
    assert list(logp["prediction"].dropna()) == pytest.approx([2.25, 1.56, 1.82], abs=0.7)  # RDKit's values.
    suggested = pd.read_csv("out/suggestions.csv")
    assert (suggested["product"].str[:3] == suggested["other_product"].str[:3]).mean() > 0.9  # The same department.


def test_the_page_on_training(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_commands("training.md", command)
    names = {}
    exec("".join(blocks("training.md", "python")), names)
    assert names["vectors"].shape == (1797, 65)
    (tmp_path / "run.toml").write_text(blocks("training.md", "toml")[0])
    assert command("train", "digits", "--config", "run.toml", "--epochs", 1)[0] == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_no_example_imports_what_is_not_public(page):
    for line in "".join(blocks(page, "")).splitlines():
        if line.startswith("unsmooth "):
            app.parse_args(shlex.split(line, comments=True)[1:], exit_on_error=False)
    assert not re.search(r"(from|import) unsmooth\.(?!nn |measures )", "".join(blocks(page, "python")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_generated_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    assert runpy.run_path(str(ROOT / "docs" / "generate.py"))["regenerated"](text) == text, "Run docs/generate.py."
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
