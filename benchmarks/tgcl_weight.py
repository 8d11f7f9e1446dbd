"""Validation scores by TGCL's weight α, from which its default was chosen. No test score is kept or shown.

python benchmarks/tgcl_weight.py
"""

import statistics

from harness import update
from scores import run

WEIGHTS, SEEDS = (0, 0.1, 0.3, 1), 2
FEW_LABELS = "--split 0.03/0.10/0.87 --epochs 200 --set tgcl.negatives=256"
COMMANDS = (
    f"cora --method tgcl --depth 10 {FEW_LABELS}",
    f"cora --method tgcl+residual --depth 10 --missing cells:0.75 {FEW_LABELS}",
    f"citeseer --method tgcl+residual --depth 10 {FEW_LABELS}",
    "digits --method tgcl --depth 16 --epochs 150",
    "minesweeper --method prenorm+tgcl --backbone sage --depth 8 --width 32 --epochs 100",
)

if __name__ == "__main__":
    for command in COMMANDS:
        row = {"command": command}
        for weight in WEIGHTS:
            scores = [run(f"{command} --set tgcl.alpha={weight}", seed)["val"] for seed in range(SEEDS)]
            row[str(weight)] = round(statistics.fmean(scores), 4)
        print(row, flush=True)
        update("tgcl-weight.csv", [row], ["command"])
