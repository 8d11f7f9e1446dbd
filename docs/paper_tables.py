"""The tables that set our scores beside those of the two papers."""

from collections import Counter

from benchmark_rows import results
from reference import table


def standing(row):
    """Whether a cell is `better` than the paper's, `within` the tolerance of it, or `worse`."""
    gap = float(row["our_mean"] or "nan") - float(row["mean"])
    lead, tolerance = (round(-gap, 3), 0.06) if row["metric"] == "rmse" else (round(gap, 2), 2.5)
    if abs(lead) <= tolerance:
        return "within"
    return "better" if lead > 0 else "worse"


def papers_tally():
    counts = Counter(map(standing, results("papers")))
    return (
        f"Of the {counts.total()} cells of the two papers that can be compared, {counts['within']} are within 2.5 "
        f"points (0.06 for RMSE) of the paper, {counts['better']} are better by more than that, and "
        f"{counts['worse']} are worse."
    )


def ours(row):
    digits = 3 if row["metric"] == "rmse" else 1
    return f"{float(row['our_mean']):.{digits}f} ± {float(row['our_std']):.{digits}f}" if row["our_std"] else "diverged"


def pivot(rows, heading, left, top, cell):
    cells = {(left(row), top(row)): cell(row) for row in rows}
    lefts, tops = (list(dict.fromkeys(key[side] for key in cells)) for side in (0, 1))
    return table([heading, *tops], [[name, *(cells.get((name, column), "") for column in tops)] for name in lefts])


def paper_table(paper, number):
    def cell(row):
        score = f"**{ours(row)}**" if standing(row) == "worse" else ours(row)
        return f"{score} ({row['mean']}) [{row['layers']}]"

    rows = [row for row in results("papers") if (row["paper"], row["table"]) == (paper, number)]
    masked = (paper, number) == ("tgcl", "3")
    return pivot(
        rows,
        "Method, masked" if masked else "Method",
        lambda r: r["method"] + f", {r['missing']}" * masked,
        lambda r: r["data"],
        cell,
    )


def plan(name, across="layers", value=""):
    rows = [row for row in results("papers-cells") if row["plan"] == name]
    varying = [
        c for c in ("data", "method", "backbone", "variant", "missing") if c != across and len({r[c] for r in rows}) > 1
    ]
    unmarked = "nothing missing" * (varying == ["missing"])
    heading = " layers" * (across == "layers")
    return pivot(
        rows,
        "",
        lambda r: ", ".join(filter(None, map(r.get, varying))) or unmarked or r["method"],
        lambda r: r[across] + heading,
        lambda r: r[value] if value else ours(r),
    )
