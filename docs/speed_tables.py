"""The tables of time and memory."""

from benchmark_rows import columns, measured, per_cent, results
from reference import table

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


def times(ratio):
    return ratio and f"{float(ratio):.1f} ×"


def hardware(name):
    names = sorted({row["hardware"] for row in results(name)})
    return f"Measured on {' and '.join(names)}."


def speed():
    rows = [
        [
            r["title"],
            r["threads"],
            f"{float(r['ms']):,.1f}",
            f"{float(r['pyg_ms']):,.1f}",
            r["pyg_setting"],
            f"**{times(r['speedup'])}**",
            times(r["speedup_over_sparse_features"]),
            f"{int(r['added_mb']):,} against {int(r['pyg_added_mb']):,}",
        ]
        for r in measured("speed", "workload", WORKLOADS)
    ]
    header = "Workload", "Threads", "Ours, ms", "PyG, ms", "PyG's fastest way", "Ratio", "By hand", "Memory, MB"
    return f"{table(header, rows)}\n\n{hardware('speed')}"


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


def reading():
    return columns("reading", case="Input", exit_status="Exit status", seconds="Seconds", peak_gb="Peak GB")
