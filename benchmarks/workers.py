"""Runs per minute of one sweep on one worker and on two. Writes results/workers.csv.

    python benchmarks/workers.py

The time includes starting the workers. The kernels are compiled beforehand.
"""

import argparse
import csv
import platform
import time
from pathlib import Path

import unsmooth
from unsmooth.machine import cpu_count

RESULTS = Path(__file__).parent / "results" / "workers.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--out", type=Path, default=RESULTS)
    options = parser.parse_args()

    data = unsmooth.load("digits")
    unsmooth.sweep(data, seeds=1, epochs=1, workers=1, progress=False)
    rows, scores = [], []
    for workers in (1, 2):
        start = time.perf_counter()
        runs = unsmooth.sweep(data, seeds=options.seeds, epochs=options.epochs, patience=0, workers=workers).runs
        seconds = time.perf_counter() - start
        scores.append([(run.status, run.train, run.val, run.test, run.history) for run in runs])
        rows.append(
            {
                "workers": workers,
                "runs": len(runs),
                "epochs": options.epochs,
                "seconds": round(seconds, 1),
                "runs_per_minute": round(60 * len(runs) / seconds, 1),
                "speedup": round(rows[0]["seconds"] / seconds, 2) if rows else 1.0,
                "same_scores": scores[-1] == scores[0],
                "machine": f"{platform.machine()}, {cpu_count()} cores",
            }
        )
        print(rows[-1])
    with options.out.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
