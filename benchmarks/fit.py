"""The test scores of `unsmooth fit` with its default budget, beside its baselines. It needs an idle machine.

python benchmarks/fit.py [CASE ...] [--seeds N]

A case is a key of CASES. Runs that `fit.csv` holds already are left as they are; delete a row to repeat it.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time

from harness import hardware, read, update

CITATIONS = "cora", "citeseer", "pubmed"
CASES = {  # The command's words, and how many seeds are run.
    **{name: (name, 3) for name in CITATIONS},
    **{f"{name}-few": (f"{name} --split 0.03/0.10/0.87", 1) for name in CITATIONS},
    **{f"{name}-missing": (f"{name} --missing held-out:1.0", 1) for name in CITATIONS},
    **{name: (name, 1) for name in ("wisconsin", "tolokers")},
    **{name: (name, 3) for name in ("esol", "lipophilicity", "enzymes")},
}
BASELINES = {"ppr": "linear", "mlp": "no_edges", "gcn": "gcn"}


def measure(words, seed):
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "unsmooth", "fit", *words.split(), "--seed", str(seed), "--out", out, "--json"]
        start = time.monotonic()
        found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        seconds = time.monotonic() - start
    scores = {part: found[part] for part in ("val", "test")} | dict.fromkeys(BASELINES.values())
    scores |= {BASELINES[baseline["backbone"]]: baseline["test"] for baseline in found["baselines"]}
    return {
        "command": words,
        "seed": seed,
        "metric": found["metric"],
        **{name: score and round(score, 6) for name, score in scores.items()},
        **{name: round(found["reliability"].get(name, 0), 4) or None for name in ("calibration_error", "coverage")},
        "leader": found["members"][0]["recipe"],
        "depth": found["depth"],
        "depth_helped": found["depth_helped"]["answer"],
        "trials": found["trials"],
        "seconds": round(seconds),
        "hardware": hardware(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", type=int, default=3, help="the most for any case")
    arguments = parser.parse_args()
    for seed in range(arguments.seeds):
        for words, seeds in map(CASES.__getitem__, arguments.cases):
            if seed < seeds and (words, str(seed)) not in {(row["command"], row["seed"]) for row in read("fit.csv")}:
                print(row := measure(words, seed), flush=True)
                update("fit.csv", [row], ["command", "seed"])
