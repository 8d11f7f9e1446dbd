"""The manual says what the product does."""

import re
import shlex
from pathlib import Path

import generate
import pandas as pd
import pytest
import tutorials

import unsmooth
from unsmooth.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


def blocks(page, language):
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", (ROOT / "docs" / page).read_text("utf-8"), re.M | re.S)
    return [code for kind, code in found if kind == language]


def run_commands(page, command):
    for line in "".join(blocks(page, "")).splitlines():
        status, _, err = command(*shlex.split(line)[1:])
        assert status == 0, err


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Run a tutorial with less training, and return the page with its new output."""
    monkeypatch.chdir(tmp_path)

    def run(name):
        text = (ROOT / "docs" / "tutorials" / f"{name}.md").read_text("utf-8")
        return tutorials.followed(text.replace("epochs=100", "epochs=3").replace("--budget 30s", "--budget 20s"))

    return run


def test_the_tutorial_on_a_pyg_model(follow):
    assert float(re.search(r"^Validation accuracy: ([\d.]+)%", follow("pyg-model"), re.M)[1]) > 80
    assert Path(tutorials.FIGURES["pyg-model"]).exists()


def test_the_tutorial_on_tables(follow):
    follow("tables")
    known = pd.read_csv("examples/customers/nodes.csv")["segment"]
    guessed = pd.read_csv("out/segments.csv")["prediction"]
    assert guessed.notna().all()
    assert (guessed == known)[known.notna()].mean() > 0.8


def test_the_tutorial_on_molecules(follow):
    follow("molecules")
    logp = pd.read_csv("out/logp.csv")
    assert list(logp["reason"].notna()) == [False, False, True, False]
    assert list(logp["prediction"].dropna()) == pytest.approx([2.25, 1.56, 1.82], abs=0.7)  # RDKit's values.


def test_the_tutorial_on_an_edge_list(follow):
    assert "unknown id boat-01" in follow("edge-list")
    suggested = pd.read_csv("out/suggestions.csv")
    assert (suggested["product"].str[:3] == suggested["other_product"].str[:3]).mean() > 0.9  # The same department.


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert [name for name in unsmooth.__all__ if not re.search(rf"### {name}$|`(unsmooth\.)?{name}`", text, re.M)] == []


def test_the_page_on_training(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_commands("training.md", command)
    names = {}
    exec("".join(blocks("training.md", "python")), names)
    assert names["vectors"].shape == (1797, 65)
    (tmp_path / "run.toml").write_text(blocks("training.md", "toml")[0])
    assert command("train", "digits", "--config", "run.toml", "--epochs", 1)[0] == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_command_parses_and_no_example_imports_what_is_not_public(page):
    for line in "".join(blocks(page, "")).splitlines():
        if line.lstrip().startswith("unsmooth "):
            app.parse_args(shlex.split(line, comments=True)[1:], exit_on_error=False)
    assert not re.search(r"(from|import) unsmooth\.(?!nn |measures )", "".join(blocks(page, "python")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_generated_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    assert generate.regenerated(text) == text, "Run docs/generate.py."
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
