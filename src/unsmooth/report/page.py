"""Write a study's report: one self-contained page, and its figures and tables as files of their own."""

from pathlib import Path

from unsmooth.folder import Folder
from unsmooth.records import Study
from unsmooth.report.appendix import notes, settings_table
from unsmooth.report.content import Content
from unsmooth.report.diagnosis_page import diagnosis_content
from unsmooth.report.figure import Figure
from unsmooth.report.fit_page import fit_content
from unsmooth.report.report_table import ReportTable
from unsmooth.report.sweep_page import sweep_content
from unsmooth.report.templating import render
from unsmooth.report.train_page import train_content
from unsmooth.results import REPORT_FILE

_FIGURES = (
    *("score-by-depth", "score-by-method", "score-by-backbone", "score-by-missing", "time-by-depth"),
    *("diffs-by-layer", "measures-by-layer", "tsne", "training", "heads", "confusion", "predicted", "controls", "hops"),
    *("reliance", "mistakes"),
)
_TABLES = ("best", "scores", "controls", "layers", "settings", "targets")
FILES = (
    *(f"figures/{name}.{suffix}" for name in _FIGURES for suffix in ("svg", "pdf")),
    *(f"tables/{name}.{suffix}" for name in _TABLES for suffix in ("csv", "tex")),
    REPORT_FILE,
)


def claim_report(folder: Folder) -> None:
    """Refuse the folder if a report would overwrite a file that unsmooth did not write."""
    folder.claim(*FILES)


def write_report(study: Study, folder: Folder) -> Path:
    """Write the files, remove those left from an earlier report, and return the page's path."""
    claim_report(folder)
    files = report_files(study)
    for name in FILES:
        if name in files:
            folder.write(name, files[name])
        else:
            folder.remove(name)
    return folder.path / REPORT_FILE


def report_files(study: Study) -> dict[str, bytes]:
    content = _content(study)
    runs = content.appendix_runs or study.runs
    settings = settings_table(runs)
    evidence = [item for item in content.evidence if (item.panels if isinstance(item, Figure) else item.records)]
    figures = [item for item in evidence if isinstance(item, Figure)]
    tables = [item for item in [*evidence, settings] if isinstance(item, ReportTable) and item.records]
    files = {f"figures/{figure.name}.svg": figure.svg() for figure in figures}
    for table in tables:
        files |= {f"tables/{table.name}.csv": table.csv(), f"tables/{table.name}.tex": table.latex()}
    files[REPORT_FILE] = render("page.html", content=content, evidence=evidence, settings=settings, notes=notes(runs))
    texts = {name: text.encode(errors="replace") for name, text in files.items()}  # A path may hold lone surrogates.
    return texts | {f"figures/{figure.name}.pdf": figure.pdf() for figure in figures}


def _content(study: Study) -> Content:
    if study.kind == "diagnose":
        return diagnosis_content(study)
    if study.kind == "fit":
        return fit_content(study)
    if not study.runs:
        return Content(title="No results yet", conclusion=["No run has finished. Repeat the command to continue."])
    return train_content(study.runs[0]) if study.kind == "train" else sweep_content(study.runs)
