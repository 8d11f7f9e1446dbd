"""The tables of what `train`, `diagnose` and `fit` score."""

from statistics import fmean

from benchmark_rows import per_cent, results
from reference import table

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


def scores():
    def shown(row, part):
        return f"{100 * float(row[part]):.1f}" if row["metric"] == "accuracy" else f"{float(row[part]):.3f}"

    rows = [
        [f"`{r['command']}`", r["metric"], r["seeds"], shown(r, "val"), shown(r, "test")] for r in results("scores")
    ]
    return table(["Command", "Metric", "Seeds", "Validation", "Test"], rows)


def tgcl_weight():
    runs = results("tgcl-weight")
    weights = [column for column in runs[0] if column != "command"]
    rows = [[f"`{run['command']}`", *(per_cent(run[weight]) for weight in weights)] for run in runs]
    return table(["Command", *(f"α = {weight}" for weight in weights)], rows)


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
