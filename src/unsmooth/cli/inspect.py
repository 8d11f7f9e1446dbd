"""`unsmooth inspect`."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from json import dumps
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from unsmooth.cli.flags import DataFlags, JsonFlag
from unsmooth.data.options import DataOptions

_DEFAULTS = DataOptions()
_MOST_LISTED = 20


def inspect(data: str | None = None, /, *, options: DataFlags = _DEFAULTS, json: JsonFlag = False) -> None:
    """Show what was read, and how each column is used.

    Args:
        data: The name of a data set, a folder or a file. It can be left out if --nodes and --edges name the files.
    """
    from unsmooth.data.dispatch import load
    from unsmooth.data.inspection import summary

    facts = summary(load(data, options))
    if json:
        print(dumps(facts, allow_nan=False))
        return
    console = Console(highlight=False)
    console.print(_text(f"{facts['name']}: {facts['task']}", console), style="bold")
    console.print(_table(None, _overview(facts), console))
    if facts["columns"]:
        console.print()
        console.print(_table(("File", "Column", "Role", "Missing"), _columns(facts["columns"]), console))


def _overview(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if facts["graphs"] > 1:
        yield "Graphs", _with(facts["graphs"], {"copies of another": facts.get("copies")})
    yield "Nodes", _with(facts["nodes"], {"isolated": facts["isolated"], "rows merged": facts.get("merged_rows")})
    cleaned = {"repeats merged": facts.get("repeated_edges"), "self-loops dropped": facts.get("loops")}
    yield "Weighted edges" if facts["weighted"] else "Edges", _with(facts["edges"], cleaned)
    if not facts["links"]:
        yield "Directed", "yes, some edges have no return edge" if facts["directed"] else "no"
    if facts["edge_types"]:
        yield "Edge types", f"{facts['edge_types']:,}"
    yield "Components", f"{facts['components']:,} (the largest has {facts['largest_component']:,} nodes)"
    yield "Features", _features(facts)
    if facts["links"]:
        yield "Links", f"{facts['labelled']:,}, {facts['links']}"
    else:
        yield "Labelled", f"{facts['labelled']:,}"
        yield from (("Target", _target(target)) for target in facts["targets"][:_MOST_LISTED])
    if counts := facts["class_counts"]:
        listed = ", ".join(f"{name} ({count:,})" for name, count in list(counts.items())[:_MOST_LISTED])
        yield "Classes", f"{len(counts)}: {listed}" + (", ..." if len(counts) > _MOST_LISTED else "")
    yield "Metric", facts["metric"] + (", fitted on a log scale" if facts["log_target"] else "")
    split = facts["split"]
    yield "Split", split.get("problem") or "{name}: {train:,} train, {val:,} validation, {test:,} test".format(**split)
    if facts["homophily"] is not None:
        yield "Homophily", f"{facts['homophily']:.2f} (by chance, {facts['homophily_by_chance']:.2f})"
    if facts["neighbour_correlation"] is not None:
        yield "Homophily", f"{facts['neighbour_correlation']:.2f} (correlation of the target between neighbours)"
    yield "Skipped rows", f"{facts['skipped']:,}"


def _with(total: int, details: dict[str, int | None]) -> str:
    listed = ", ".join(f"{what}: {count:,}" for what, count in details.items() if count)
    return f"{total:,} ({listed})" if listed else f"{total:,}"


def _features(facts: dict[str, Any]) -> str:
    parts = [f"{facts['features']:,} for each node"]
    if facts.get("structural"):
        parts.append("made from its id" if facts["links"] else "made from the graph's structure")
    if listing := facts.get("listing"):
        parts.append(f"{listing['features']:,} of them from {listing['file']}")
    if facts["missing_share"]:
        parts.append(f"{facts['missing_share']:.1%} missing")
    if facts["edge_features"]:
        parts.append(f"{facts['edge_features']:,} for each edge")
    return ", ".join(parts)


def _target(target: dict[str, Any]) -> str:
    if "median" in target:
        return "{name}: from {min:g} to {max:g}, median {median:g}".format(**target)
    return "{name}: {positive:,} positive of {labelled:,}".format(**target) if "positive" in target else target["name"]


def _columns(columns: list[dict[str, Any]]) -> Iterator[tuple[str, ...]]:
    """Yield one row for each column. A long run of columns with the same role is summed up in one row."""
    by_file = sorted(columns, key=lambda column: column["file"])
    for (file, role), group in groupby(by_file, key=lambda column: (column["file"], column["role"])):
        run = list(group)
        if len(run) > _MOST_LISTED:
            name = f"{run[0]['name']} ... {run[-1]['name']} ({len(run):,} columns)"
            run = [{"name": name, "missing": sum(column["missing"] for column in run) / len(run)}]
        for column in run:
            yield file, column["name"], role, f"{column['missing']:.1%}" if column["missing"] else ""


def _table(header: tuple[str, ...] | None, rows: Iterable[tuple[str, ...]], console: Console) -> Table:
    table = Table(box=None, show_header=header is not None, pad_edge=False)
    for heading in header or ("", ""):
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(_text(cell, console) for cell in row))
    return table


def _text(cell: str, console: Console) -> Text:
    """Keep a user's text from acting as markup or terminal codes, and escape what the terminal cannot show."""
    visible = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in cell)
    return Text(visible.encode(console.encoding, "backslashreplace").decode(console.encoding))
