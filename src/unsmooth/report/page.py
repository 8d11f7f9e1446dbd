"""Write a study's report: one self-contained page, and its figures and tables as files of their own."""

from pathlib import Path

from unsmooth.folder import Folder
from unsmooth.records import Study
from unsmooth.report.appendix import notes, settings_table
from unsmooth.report.content import Content
from unsmooth.report.diagnosis import diagnosis_content
from unsmooth.report.figure import Figure
from unsmooth.report.model import model_content
from unsmooth.report.search import search_content
from unsmooth.report.sweep import sweep_content
from unsmooth.report.table import Table
from unsmooth.report.templating import render

PAGE = "report.html"
_FIGURES = (
    *("score-by-depth", "score-by-method", "score-by-backbone", "score-by-missing", "time-by-depth"),
    *("diffs-by-layer", "measures-by-layer", "tsne", "training", "heads", "confusion", "predicted", "controls", "hops"),
)
_TABLES = ("best", "scores", "controls", "layers", "settings")
FILES = (
    *(f"figures/{name}.svg" for name in _FIGURES),
    *(f"tables/{name}.{suffix}" for name in _TABLES for suffix in ("csv", "tex")),
    PAGE,
)


def claim_report(folder: Folder) -> None:
    """Refuse now if any file that a report could write is someone else's."""
    folder.claim(*FILES)


def write_report(study: Study, folder: Folder) -> Path:
    """Write the files, remove those left from an earlier report, and return the page's path."""
    claim_report(folder)
    members = {member["key"] for member in study.findings.get("members", ())}
    runs = [run for run in study.runs if run.key in members] or study.runs
    content, settings = _content(study), settings_table(runs)
    evidence = [item for item in content.evidence if (item.panels if isinstance(item, Figure) else item.records)]
    figures = [item for item in evidence if isinstance(item, Figure)]
    tables = [item for item in [*evidence, settings] if isinstance(item, Table) and item.records]
    labels = {id(figure): f"Figure {i}" for i, figure in enumerate(figures, 1)}
    labels |= {id(table): f"Table {i}" for i, table in enumerate(tables, 1)}
    files = {f"figures/{figure.name}.svg": figure.svg() for figure in figures}
    for table in tables:
        files |= {f"tables/{table.name}.csv": table.csv(), f"tables/{table.name}.tex": table.latex()}
    files[PAGE] = render(
        "page.html",
        content=content,
        evidence=[(labels[id(item)], item) for item in evidence],
        settings=[(labels[id(settings)], settings)] if settings.records else [],
        notes=notes(runs),
    )
    for name in FILES:
        if name in files:
            folder.write(name, files[name].encode(errors="replace"))  # A path's name may hold lone surrogates.
        else:
            folder.remove(name)
    return folder.path / PAGE


def _content(study: Study) -> Content:
    if study.kind == "diagnose" and study.findings:
        return diagnosis_content(study)
    if study.kind == "diagnose":
        return Content(title="No verdict yet", conclusion=["The diagnosis has not finished. Repeat the command."])
    if study.kind == "fit":
        return search_content(study)
    if not study.runs:
        return Content(title="No results yet", conclusion=["No run has finished. Repeat the command to continue."])
    return model_content(study.runs) if study.kind == "train" else sweep_content(study.runs)
