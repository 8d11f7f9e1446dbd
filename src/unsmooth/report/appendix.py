"""What is needed to repeat a study: its settings, and the notes that training left."""

from collections.abc import Sequence

from unsmooth.records import Run
from unsmooth.report.mean_scores import grouped, settings_of
from unsmooth.report.report_table import Entry, ReportTable
from unsmooth.report.wording import counted, listed

_FIELDS = ("data", "task", "split", "missing", "backbone", "depth", "seed", "kernels")
_ENDINGS = {"interrupted": "Training was interrupted.", "diverged": "Training diverged.", "failed": "Training failed."}


def settings_table(runs: Sequence[Run]) -> ReportTable:
    """Every value that each setting took, and for which methods where they differ."""
    values: dict[str, dict[str, dict[str, None]]] = {}
    for run in sorted(runs, key=lambda run: (run.depth, run.seed)):
        fields = {name: "none" if (value := getattr(run, name)) is None else str(value) for name in _FIELDS}
        for name, value in (fields | settings_of(run)).items():
            values.setdefault(name, {}).setdefault(run.method, {})[value] = None
    methods = {run.method for run in runs}
    records = []
    for name, of_method in values.items():
        for alike in grouped(of_method.items(), lambda item: frozenset(item[1])).values():
            users = "all" if len(alike) == len(methods) else ", ".join(method for method, _ in alike)
            records.append({"setting": name, "values": ", ".join(alike[0][1]), "methods": users})
    columns = ["setting", "values", "methods"] if len(methods) > 1 else ["setting", "values"]
    return ReportTable(
        name="settings",
        title="Settings",
        caption="The records under runs/ hold the settings of each run.",
        header=[column.capitalize() for column in columns],
        align="l" * len(columns),
        groups=[("", [[Entry(record[column]) for column in columns] for record in records])],
        records=records,
    )


def notes(runs: Sequence[Run]) -> list[tuple[str, str]]:
    """Each distinct note once, with the runs that it is about. Notes on an abnormal ending come first."""
    endings = [(_ENDINGS[run.status], run) for run in runs if run.status in _ENDINGS]
    remarks = [(note, run) for run in runs for note in dict.fromkeys(run.notes)]
    about = grouped(endings + remarks, lambda pair: pair[0])
    return [(note, _describe_runs([run for _, run in pairs], len(runs))) for note, pairs in about.items()]


def _describe_runs(runs: Sequence[Run], total: int) -> str:
    if len(runs) == total:
        return "All runs" if total > 1 else ""
    methods = grouped(runs, lambda run: run.method)
    places = (f"{method} at depth {listed(sorted({run.depth for run in of}))}" for method, of in methods.items())
    return f"{counted(len(runs), 'run')}: {'; '.join(places)}"
