"""Time and peak memory of `unsmooth predict` on a small and a large library. Writes results/predict.csv.

    python benchmarks/predict.py hiv.csv [--molecules 10000 200000] [--model FOLDER]

The libraries repeat the SMILES of the given table. Without --model, a network is trained on 2,000 of its molecules.
The memory is the peak of the sum over the command and its workers. Linux only.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import harness
import numpy as np
import pandas as pd
import psutil

from unsmooth.machine import cpu_count

COMMAND = sys.executable, "-m", "unsmooth"


def train(smiles: pd.Series, folder: Path) -> Path:
    """What the model predicts does not change its cost, so the target is the length of the SMILES."""
    sample = smiles.sample(min(2000, len(smiles)), random_state=0)
    pd.DataFrame({"smiles": sample, "length": sample.str.len()}).to_csv(folder / "known.csv", index=False)
    options = "--target", "length", "--task", "regression", "--epochs", "1", "--out", folder / "model"
    subprocess.run([*COMMAND, "train", folder / "known.csv", *options], check=True, capture_output=True)
    return folder / "model"


def measure(model: Path, smiles: pd.Series, molecules: int, folder: Path) -> dict[str, object]:
    library = np.resize(smiles.sample(frac=1, random_state=1).to_numpy(), molecules)
    pd.DataFrame({"smiles": library}).rename_axis("id").to_csv(folder / "library.csv")
    words = "predict", model, folder / "library.csv", "--out", folder / f"{molecules}.csv"
    start, peak, cpu_seconds = time.perf_counter(), 0, {}
    with psutil.Popen([*COMMAND, *words], stderr=subprocess.DEVNULL) as command:
        while command.poll() is None:
            with suppress(psutil.Error):  # A process may end while it is looked at.
                processes = [command, *command.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in processes))
                cpu_seconds |= {process.pid: sum(process.cpu_times()[:2]) for process in processes}
            time.sleep(0.1)
    seconds = time.perf_counter() - start
    assert command.returncode == 0
    assert len(pd.read_csv(folder / f"{molecules}.csv")) == molecules
    return {
        "molecules": molecules,
        "seconds": round(seconds, 1),
        "cpu_seconds": round(sum(cpu_seconds.values()), 1),
        "peak_mb": round(peak / 1e6),
        "machine": f"{harness.hardware()}, {cpu_count()} cores",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path, help="A CSV file with a column called smiles.")
    parser.add_argument("--molecules", type=int, nargs="+", default=[10_000, 200_000])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--results", type=Path, default=harness.RESULTS)
    arguments = parser.parse_args()
    smiles, rows = pd.read_csv(arguments.table)["smiles"], []
    with tempfile.TemporaryDirectory() as folder:
        model = arguments.model or train(smiles, Path(folder))
        for molecules in arguments.molecules:
            rows.append(measure(model, smiles, molecules, Path(folder)))
            print(*rows[-1].values(), sep=" | ", flush=True)
    harness.write("predict.csv", rows, arguments.results)


if __name__ == "__main__":
    main()
