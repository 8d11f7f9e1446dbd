"""The test scores of `unsmooth fit`, beside its baselines. It needs an idle machine.

python benchmarks/fit.py TASKS [CASE ...] [--keep FOLDER]

TASKS is the folder of the real tasks that docs/fit.md lists, and a case is a key of CASES. Runs that `fit.csv` holds
already are left as they are; delete a row to repeat it.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from harness import hardware, read, update

GRAPHS = "minesweeper", "pasadena", "words", "films", "counties"
MOLECULES = "factor_xa", "glucocorticoid", "caco2", "herg"
CASES = {
    **{name: f"TASKS/{name} --target label" for name in GRAPHS},
    **{name: f"TASKS/{name}.csv --target label" for name in MOLECULES},
    "factor_xa-1m": "TASKS/factor_xa.csv --target label --budget 1m",
    "hiv": "TASKS/hiv.csv --target HIV_active",
    **{name: name for name in ("cora", "esol", "enzymes")},
    **{f"{name}-links": f"TASKS/{name}_links.csv --budget 2m" for name in ("usair", "yeast", "power")},
    "cora-links": "cora --task link --split 0.7/0.1/0.2 --metric hits@100 --budget 2m",
}


def measure(case, tasks, out):
    words = [word.replace("TASKS", tasks) for word in CASES[case].split()]
    start = time.monotonic()
    command = [sys.executable, "-m", "unsmooth", "fit", *words, "--out", out, "--json"]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    seconds = time.monotonic() - start
    rival = min((each for each in found["baselines"] if each["gain"] is not None), key=lambda each: each["gain"])
    networks = [member for member in found["members"] if member["learner"] == "network"]
    row = {
        "case": case,
        "metric": found["metric"],
        "val": found["val"],
        "test": found["test"],
        "test_rows": int((pd.read_csv(out / "predictions.csv")["split"] == "test").sum()),
        "baseline": rival["recipe"],
        "baseline_test": rival["test"],
        "noise": rival["noise"],
        **{name: found["reliability"].get(name) for name in ("calibration_error", "coverage")},
        "leader": found["members"][0]["recipe"],
        "depth": found["depth"],
        "networks": sum(member["share"] for member in networks),
        "depth_helped": found["depth_helped"]["answer"],
        "trials": found["trials"],
        "seconds": round(seconds),
        "hardware": hardware(),
    }
    if case.endswith("-links"):
        row |= {each["recipe"]: each["test"] for each in found["baselines"]}
    return {name: round(value, 5) if isinstance(value, float) else value for name, value in row.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("tasks")
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--keep", help="keep each case's model and report in this folder")
    arguments = parser.parse_args()
    for case in arguments.cases:
        if case not in {row["case"] for row in read("fit.csv")}:
            with tempfile.TemporaryDirectory() as scratch:
                print(row := measure(case, arguments.tasks, Path(arguments.keep or scratch) / case), flush=True)
            update("fit.csv", [row], ["case"])
