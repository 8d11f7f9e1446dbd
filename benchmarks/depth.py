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

MINES, ROADS, WORDS = "minesweeper", "$TASKS/pasadena", "$TASKS/words"
DEEPER_HALF, RELATIONS = "dsgnn.layers=deeper_half", ("direction=keep", "edge_types=keep")


def words_of(task, method, depth, epochs=None, *settings, width=32, backbone="sage"):
    """The words of `unsmooth train`. What is None keeps its default."""
    flags = {"method": method, "backbone": backbone, "depth": depth, "width": width, "epochs": epochs}
    given = [f"--{name} {value}" for name, value in flags.items() if value is not None]
    return " ".join([task, *given, *(f"--set {setting}" for setting in settings)])


CHOSEN = [
    *(words_of(MINES, method, depth) for method in ("prenorm", "prenorm+labels") for depth in (2, 12)),
    words_of(MINES, "prenorm+dsgnn", 20, 700, DEEPER_HALF, "dropout=0.3", "weight_decay=0.3"),
    words_of(MINES, "prenorm", 64, 100),
    *(
        words_of(ROADS, "prenorm+labels", depth, 1000, "prenorm.feature_dropout=0.4", "dropout=0.4")
        for depth in (2, 16)
    ),
    words_of(WORDS, "prenorm", 3, 100, *RELATIONS, "prenorm.feature_dropout=0.4", "dropout=0.4", width=None),
]
WORSE_ON_VALIDATION = [
    *(words_of(ROADS, "prenorm+labels", depth, 300, "prenorm.feature_dropout=0.5") for depth in (2, 16)),
    words_of(ROADS, "prenorm+labels", 16, 200, "dropout=0.5"),
    words_of(ROADS, "prenorm+labels+dsgnn", 16, 200, DEEPER_HALF, "weight_decay=1"),
    words_of(ROADS, "prenorm+labels", 16, 200, "prenorm.feature_dropout=0.7"),
    words_of(ROADS, "prenorm+labels", 16, 200, "prenorm.feature_dropout=0.5", "weight_decay=1"),
    words_of(ROADS, "prenorm+labels", 16, 200, "prenorm.feature_dropout=0.7", "weight_decay=1", backbone="gcn"),
    words_of(WORDS, "prenorm", 3, 100, *RELATIONS, width=None),
]
WITH_THE_PAPERS = [
    words_of(task, method + added, 8, epochs, *settings, *its_settings)
    for task, method, epochs, settings in (
        (MINES, "prenorm", 200, []),
        (ROADS, "prenorm+labels", 150, ["prenorm.feature_dropout=0.7"]),
    )
    for added, its_settings in (("", []), ("+dsgnn", [DEEPER_HALF]), ("+tgcl", []))
]
RUNS = [
    *(("chosen", command, 0) for command in CHOSEN),
    *(("tried", command, 0) for command in WORSE_ON_VALIDATION),
    *(("papers", command, seed) for command in WITH_THE_PAPERS for seed in range(3)),
]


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
