import sys
from pathlib import Path
from typing import Any, Literal

from rich import box
from rich.console import Console
from rich.table import Table

from unsmooth.cli.flags import JsonFlag
from unsmooth.records import to_json


def reproduce(
    name: str,
    /,
    *,
    profile: Literal["reduced", "full"] = "reduced",
    data: str = "",
    layers: int | None = None,
    dry_run: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    device: str = "cpu",
    out: Path = Path("out/papers"),
    json: JsonFlag = False,
) -> int:
    """Run a table or figure of the DSGNN or TGCL paper. Repeat the command to resume it.

    Args:
        name: dsgnn-table-1, -2, -3, -5 or -6; dsgnn-figure-2 to -7; tgcl-table-2 or -3; tgcl-figure-2a to -2c;
            topology-weights, dsgnn-with-tgcl or depth-by-missing. The start of a name, such as tgcl-table, takes all
            that match; so does all. Several may be given, with commas.
        profile: reduced fits two cores. full is the paper's whole protocol, for a cluster or a GPU.
        data: Only the cells on these data sets, with commas between them.
        layers: Only the cells whose models have this many layers, as the paper counts them.
        dry_run: Only say how many runs it takes, and about how long.
        workers: The largest number of worker processes. By default one for each core, as far as memory allows.
        cluster: Run on a Dask cluster instead, such as tcp://scheduler:8786.
        device: Where to compute: cpu, or a GPU such as cuda or cuda:1.
        out: A folder for the records, and for each name's cells.csv and report.html.
    """
    from unsmooth.api.reproduce import reproduce

    sets = data.lower().replace(",", " ").split()
    result = reproduce(
        name,
        profile=profile,
        data=sets,
        layers=layers,
        dry_run=dry_run,
        workers=workers,
        cluster=cluster,
        device=device,
        out=out,
    )
    if json:
        print(to_json(result))
    for plan, rows in result["plans"].items():
        if not json:
            Console(markup=False, highlight=False).print(_table(plan, rows))
        print(f"The report is {out / plan / 'report.html'}.", file=sys.stderr)
    return 1 if result["failed"] else 0


def _table(title: str, rows: list[dict[str, Any]]) -> Table:
    def score(mean: float | None, spread: float | None) -> str:
        return "" if mean is None else f"{mean:g}" + ("" if spread is None else f" ± {spread:g}")

    varying = [name for name in ("backbone", "variant", "missing") if len({row[name] for row in rows}) > 1]
    names = ["data", "method", *varying, "layers"]
    table = Table(*names, "paper", "ours", "runs", title=title, box=box.SIMPLE_HEAD)
    for row in rows:
        scores = score(row["mean"], row["std"]), score(row["our_mean"], row["our_std"])
        table.add_row(*(str(row[name]) for name in names), *scores, str(row["runs"]))
    return table
