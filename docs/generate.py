"""Write the tables that stand between `<!-- name -->` and `<!-- end -->`, from the code and the benchmarks' results.

python docs/generate.py
"""

import csv
import re
from pathlib import Path
from statistics import fmean

from reference import commands, python, table

from unsmooth.models.catalogue import as_typed, assignments, catalogue, changed_defaults

ROOT = Path(__file__).parents[1]
WORKLOADS = {
    "cora-gcn-2": "Cora, the default model: 2 GCN layers",
    "minesweeper-gcn": "minesweeper, residual GCN, 12 layers of 64",
    "minesweeper-sage": "minesweeper, residual GraphSAGE, 12 layers of 64",
    "minesweeper-gin": "minesweeper, residual GIN, 12 layers of 64",
    "minesweeper-prenorm-gcn": "minesweeper, `prenorm` on GCN, 12 layers",
    "minesweeper-prenorm-sage": "minesweeper, `prenorm` on GraphSAGE, 12 layers",
    "esol-sage": "ESOL, residual GraphSAGE, 3 layers of 128, batches of 32",
    "esol-gin": "ESOL, residual GIN, 3 layers of 128, batches of 32",
    "cora-gat-24": "Cora, DSGNN, 24 GAT layers of 8 × 8",
    "cora-gat-2": "Cora, DSGNN, 2 GAT layers",
    "cora-gcnii-64": "Cora, GCNII, 64 layers of 64",
    "pubmed-gat-8": "PubMed, DSGNN, 8 GAT layers",
    "photo-gat-8": "Photo, DSGNN, 8 GAT layers",
    "esol-gat-15": "ESOL, DSGNN, 15 GAT layers of 4 × 32, batches of 64",
    "pubmed-tgcl": "PubMed, exact TGCL",
    "pubmed-tgcl-hub": "the same, with a node that touches half the graph",
}
SPEED_HEADLINE = (
    "cora-gcn-2",
    "minesweeper-gcn",
    "minesweeper-sage",
    "minesweeper-prenorm-sage",
    "esol-sage",
    "esol-gin",
    "cora-gcnii-64",
    "cora-gat-24",
)
START_CASES = {
    "help": "`unsmooth --help`",
    "torch": "`import torch` alone",
    "predict": "`unsmooth predict` of one molecule",
    "compiling": "compiling the kernels of three models, once",
}
SCALE_CASES = {
    "deep": "Cora, GCNII, 1,024 layers",
    "physics": "Physics, full batch",
    "partitions": "Physics, 32 partitions",
    "large": "100,000 nodes",
    "million": "1,000,000 nodes",
}
DIAGNOSED = {
    "dense": "dense blocks (edge chance 0.12 within, 0.04 across), weak features",
    "separate": "no edges across classes, weak features",
    "random": "random edges, strong features",
    "cora": "Cora",
    "cora-gcnii": "Cora, `gcnii`",
    "dense-small": "denser blocks, 300 nodes",
    "dense-gat": "dense blocks, 600 nodes, `gat`",
    "dense-sgc": "dense blocks, `sgc`",
    "dense-regression": "dense blocks, regression",
    "separate-sgc": "no edges across classes, `sgc`",
    "random-sparse": "sparse random edges, 2,000 nodes",
    "few-labels": "45 training labels, 64 features, no dropout or decay",
    "noise": "random edges, features of pure noise",
    "ring": "ring transfer over 5 hops",
    "ring-hint": "the same, with a local hint",
    "barbell": "barbell with cliques of 20, width 32",
    "minesweeper": "minesweeper (ROC AUC)",
    "pasadena": "Pasadena's roads",
}
FIT_COLUMNS = {
    "metric": "Metric",
    "test": "`fit`",
    "baseline": "Strongest simple rival",
    "published": "Best published",
    "noise": "Noise",
    "leader": "Heaviest member",
    "networks": "Weight of networks",
    "depth": "Did depth help",
    "reliability": "Calibration error, or coverage",
    "trials": "Runs",
    "seconds": "Seconds",
    "processor": "Processor",
}
PUBLISHED = {
    "minesweeper": "97.9 (Luo et al. 2024)",
    "factor_xa": "0.688 (CheMeleon, pre-trained)",
    "glucocorticoid": "0.698 (CheMeleon, pre-trained)",
}
FIT_HEADLINE = "minesweeper", "pasadena", "words", "films", "counties", "factor_xa", "glucocorticoid", "caco2", "herg"


def results(name):
    with (ROOT / "benchmarks" / "results" / f"{name}.csv").open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def components(kind):
    rows = [
        [
            f"`{c['name']}`",
            c["summary"],
            *([", ".join(c["stages"])] if kind == "methods" else []),
            "; ".join(changed_defaults(c)),
            c["source"],
        ]
        for c in catalogue()[kind]
    ]
    return table(
        ["Name", "What it does", *(["Stages"] if kind == "methods" else []), "Changes these defaults", "Source"], rows
    )


def settings(listed):
    rows = [[f"`{s['name']}`", as_typed(s["default"]), s["allowed"], s["help"]] for s in listed]
    return table(["Setting", "Default", "Takes", "Meaning"], rows)


def own_settings():
    return settings(s for kind in ("methods", "backbones") for c in catalogue()[kind] for s in c["settings"])


def shared_settings():
    graph, link = (assignments(catalogue()[f"{level}_defaults"]) for level in ("graph", "link"))
    return f"{settings(catalogue()['settings'])}\n\nGraph tasks start from {graph}.\nLink tasks start from {link}."


def scores():
    def shown(row, part):
        return f"{100 * float(row[part]):.1f}" if row["metric"] == "accuracy" else f"{float(row[part]):.3f}"

    rows = [
        [f"`{r['command']}`", r["metric"], r["seeds"], shown(r, "val"), shown(r, "test")] for r in results("scores")
    ]
    return table(["Command", "Metric", "Seeds", "Validation", "Test"], rows)


def measured(name, column, titles):
    """The rows that have been measured, in the order of the titles, each with its title."""
    rows = {row[column]: row for row in results(name)}
    return [rows[key] | {"title": title} for key, title in titles.items() if key in rows]


def times(ratio):
    return ratio and f"{float(ratio):.1f} ×"


def hardware(name):
    names = sorted({row["hardware"] for row in results(name)})
    return f"Measured on {' and '.join(names)}." if names else "Nothing has been measured yet."


def speed(name):
    on_cpu = name == "speed"
    rows = [
        [
            r["title"],
            *([r["threads"]] if on_cpu else []),
            f"{float(r['ms']):,.1f}",
            f"{float(r['pyg_ms']):,.1f}",
            r["pyg_setting"],
            f"**{times(r['speedup'])}**",
            times(r["speedup_over_sparse_features"]),
            f"{int(r['added_mb']):,} against {int(r['pyg_added_mb']):,}",
        ]
        for r in measured(name, "workload", WORKLOADS)
    ]
    figures = "Ours, ms", "PyG, ms", "PyG's fastest way", "Ratio", "By hand", "Memory, MB"
    header = "Workload", *(["Threads"] if on_cpu else []), *figures
    return f"{table(header, rows)}\n\n{hardware(name)}"


def products():
    rows = [
        [r["title"], f"{float(r['dense_share']):.0%}", times(r["speedup_over_mkl"])]
        for r in measured("speed", "workload", WORKLOADS)
        if r["dense_share"]
    ]
    return table(["Workload", "Share of our epoch", "Faster than MKL"], rows)


def headline_speed():
    rows = [
        [r["title"], r["threads"], times(r["speedup"]), times(r["speedup_over_sparse_features"])]
        for r in measured("speed", "workload", {key: WORKLOADS[key] for key in SPEED_HEADLINE})
    ]
    return table(["An epoch on the CPU", "Threads", "Faster than PyG", "Than PyG with hand-made sparse features"], rows)


def columns(name, **headings):
    return table(headings.values(), [[row[column] for column in headings] for row in results(name)])


def workers():
    return columns(
        "workers",
        workers="Workers",
        runs="Runs",
        runs_per_minute="Runs a minute",
        speedup="Ratio",
        same_scores="Same scores",
    )


def accelerate():
    return columns(
        "accelerate", model="Model", depth="Layers", before_ms="Before, ms", after_ms="After, ms", speedup="Ratio"
    )


def predict():
    return columns("predict", molecules="Molecules", seconds="Seconds", peak_mb="Peak MB", machine="Processor")


def start_up():
    return table(["Process", "Seconds"], [[r["title"], r["seconds"]] for r in measured("scale", "case", START_CASES)])


def scale():
    rows = [
        [
            r["title"],
            *(r[column] for column in ("threads", "seconds", "epochs", "peak_mb", "recomputed")),
            per_cent(r["test"]) if r["case"] in ("physics", "partitions") else "",  # The others stop far too early.
        ]
        for r in measured("scale", "case", SCALE_CASES)
    ]
    header = "Case", "Threads", "Seconds an epoch", "Epochs", "Peak MB", "Recomputed", "Test accuracy"
    return f"{table(header, rows)}\n\n{hardware('scale')}"


def per_cent(score):
    return f"{100 * float(score):.1f}"


def depth():
    rows = [
        [f"`{r['command']}`", per_cent(r["val"]), per_cent(r["test"]), r["cpu_seconds"]]
        for r in results("depth")
        if r["part"] == "chosen"
    ]
    return table(["Command", "Validation", "Test", "CPU seconds"], rows)


def depth_papers():
    runs = [r for r in results("depth") if r["part"] == "papers"]
    rows = []
    for command in dict.fromkeys(r["command"] for r in runs):
        task, _, method = command.removeprefix("$TASKS/").split()[:3]
        val, test = ([float(r[part]) for r in runs if r["command"] == command] for part in ("val", "test"))
        rows.append([task, f"`{method}`", per_cent(fmean(val)), per_cent(fmean(test)), ", ".join(map(per_cent, test))])
    return table(["Task", "Method", "Validation", "Test", "Test, seeds 0 to 2"], rows)


def reading():
    return columns("reading", case="Input", exit_status="Exit status", seconds="Seconds", peak_gb="Peak GB")


def diagnosis():
    def row(r):
        unit, digits = (1, 3) if "regression" in r["case"] else (100, 1)
        r["deepest"] = max(r["deeper"], r["much_deeper"], key=lambda score: float(score or 0))
        scores = (
            r[name] and f"{unit * float(r[name]):.{digits}f}"
            for name in ("deep", "shallow", "weightless", "deepest", "shortcuts", "remedy")
        )
        causes = ", ".join(f"`{cause}`" for cause in r["causes"].split())
        return [DIAGNOSED[r["case"]], r["depth"], causes, *scores, round(float(r["cpu_seconds"]))]

    header = "Graph", "Depth", "Verdict", "Model", "Shallow", "Weightless", "Deeper", "Shortcuts", "Remedy", "Seconds"
    return table(header, [row(r) for r in results("diagnosis") if r["seed"] == "0"])


def fit_cells(run):
    unit, digits = (1, 3) if run["metric"] == "rmse" else (100, 1)

    def score(name):
        return f"{unit * float(run[name]):.{digits}f}"

    error, coverage = run["calibration_error"], run["coverage"]
    return run | {
        "metric": {"rmse": "RMSE", "roc_auc": "ROC AUC", "hits@100": "Hits@100"}.get(run["metric"], run["metric"]),
        "test": score("test"),
        "baseline": f"{score('baseline_test')} ({run['baseline']})",
        "published": PUBLISHED.get(run["case"], ""),
        "processor": " ".join(run["hardware"].replace("(R)", "").split()[:2]),
        "noise": score("noise"),
        "leader": f"{run['leader']}, depth {run['depth']}",
        "networks": f"{100 * float(run['networks']):.0f} %",
        "depth": run["depth_helped"],
        "reliability": f"{100 * float(error):.1f}" if error else f"{100 * float(coverage):.0f} %",
    }


def fit(*names, cases=None):
    runs = [run for run in results("fit") if not run["case"].endswith("-links")]
    runs = [fit_cells(run) for run in runs if cases is None or run["case"] in cases]
    runs.sort(key=lambda run: FIT_HEADLINE.index(run["case"]) if run["case"] in FIT_HEADLINE else len(FIT_HEADLINE))
    rows = [[f"`{run['case']}`", *(run[name] for name in names)] for run in runs]
    return table(["Task", *(FIT_COLUMNS[name] for name in names)], rows)


def links():
    baselines = "common neighbours", "resource allocation", "2-layer GCN", "boosted trees"
    rows = [
        [
            f"`{run['case'].removesuffix('-links')}`",
            fit_cells(run)["metric"],
            *(per_cent(run[name]) for name in ("test", *baselines)),
            fit_cells(run)["networks"],
        ]
        for run in results("fit")
        if run["case"].endswith("-links")
    ]
    header = "Graph", "Metric", "`fit`", *(name[0].upper() + name[1:] for name in baselines), "Weight of networks"
    return table(header, rows)


def headline_fit():
    return fit("metric", "test", "baseline", "published", cases=FIT_HEADLINE)


def fit_coverage():
    runs = [run for run in results("fit") if run["coverage"] and not run["case"].endswith("-1m")]
    rows = [int(run["test_rows"]) for run in runs]
    share = fmean([float(run["coverage"]) for run in runs], rows)
    return (
        f"Pooled over the regression tasks, the 90 % intervals hold {100 * share:.1f} % of {sum(rows):,} test values."
    )


def comparable():
    return [row for row in results("papers") if not row["data"].startswith("reddit")]


def is_near(row):
    gap = float(row["our_mean"] or "nan") - float(row["mean"])
    return round(gap, 3) <= 0.06 if row["metric"] == "rmse" else round(gap, 2) >= -2.5


def papers_tally():
    near = sum(map(is_near, comparable()))
    return (
        f"Of the {len(comparable())} cells of the two papers that can be compared, {near} "
        f"({100 * near / len(comparable()):.0f} %) are within 2.5 points (0.06 for RMSE) of the paper, or better."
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
        if row not in comparable():
            return f"{ours(row)} [{row['layers']}]"
        return f"{ours(row) if is_near(row) else f'**{ours(row)}**'} ({row['mean']}) [{row['layers']}]"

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


TABLES = {
    "commands": commands,
    "python": python,
    "components": components,
    "own-settings": own_settings,
    "shared-settings": shared_settings,
    "scores": scores,
    "depth": depth,
    "depth-papers": depth_papers,
    "speed": speed,
    "headline-speed": headline_speed,
    "products": products,
    "start-up": start_up,
    "workers": workers,
    "accelerate": accelerate,
    "predict": predict,
    "scale": scale,
    "reading": reading,
    "diagnosis": diagnosis,
    "fit": fit,
    "links": links,
    "fit-coverage": fit_coverage,
    "headline-fit": headline_fit,
    "papers-tally": papers_tally,
    "paper-table": paper_table,
    "plan": plan,
}


def regenerated(text):
    def fill(match):
        name, *words = match[1].split()
        return f"<!-- {match[1]} -->\n{TABLES[name](*words)}\n<!-- end -->"

    return re.sub(r"<!-- ([^>]+) -->\n.*?<!-- end -->", fill, text, flags=re.S)


if __name__ == "__main__":
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        page.write_text(regenerated(page.read_text("utf-8")), "utf-8")
