"""What depth gains on tasks that need it, and whether DSGNN and TGCL add to `prenorm` there.

python benchmarks/depth.py [WORD ...]

The folder `TASKS` holds `pasadena` and `words` as tables. By default it is `tasks`, beside the folder `UNSMOOTH_DATA`.
Runs that results/depth.csv already has are skipped, so the benchmark can be resumed. With words, only the commands that
contain one of them are run. It prints no test score, so that it can also be used to choose settings.
"""

import os
import sys
import time
from pathlib import Path

import torch
from harness import hardware, read, update
from scores import run

RUNS = []


def measure(part, command, seed):
    start = time.process_time()
    record = run(command, seed)
    row = {"part": part, "command": command, "seed": seed, "metric": record["metric"]}
    row |= {name: round(record[name], 4) for name in ("train", "val", "test")}
    row |= {"epochs": record["epochs"], "best_epoch": record["best_epoch"]}
    row |= {"cpu_seconds": round(time.process_time() - start), "hardware": hardware()}
    print(*(value for name, value in row.items() if name not in ("test", "hardware")), flush=True)
    update("depth.csv", [row], ["command", "seed"])


if __name__ == "__main__":
    os.environ.setdefault("TASKS", str(Path(os.environ.get("UNSMOOTH_DATA", "data")).parent / "tasks"))
    torch.set_num_threads(1)
    done = {(row["command"], int(row["seed"])) for row in read("depth.csv")}
    for part, command, seed in RUNS:
        if (command, seed) not in done and any(word in command for word in sys.argv[1:] or [""]):
            measure(part, command, seed)
