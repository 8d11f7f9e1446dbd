"""Time and peak memory of `unsmooth inspect` on large and on hostile input. Writes results/reading.csv.

    python benchmarks/reading.py

Each case runs in a new process, and its figures include starting Python and making the summary.
"""

import csv
import gzip
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

RESULTS = Path(__file__).parent / "results" / "reading.csv"


def graph(folder: Path, nodes: int, edges: int, columns: int = 16, strings: bool = False) -> None:
    """Shuffled text ids, one label in ten, and a blank in one cell of a hundred."""
    import numpy as np
    import pyarrow as pa
    from pyarrow.csv import WriteOptions, write_csv

    rng = np.random.default_rng(0)
    ids = pa.array([f"n{number}" for number in rng.permutation(nodes)])
    table = {"id": ids}
    for column in range(columns):
        table[f"x{column}"] = pa.array(rng.normal(size=nodes).round(4), mask=rng.random(nodes) < 0.01)
    if strings:
        table["comment"] = pa.array([f"note {number:x}" for number in rng.integers(2**60, size=nodes)])
    table["label"] = pa.array(rng.choice(["a", "b", "c"], nodes), mask=rng.random(nodes) > 0.1)
    ends = {end: ids.take(rng.integers(nodes, size=edges)) for end in ("source", "target")}
    for name, content in (("nodes.csv", table), ("edges.csv", ends)):
        write_csv(pa.table(content), folder / name, WriteOptions(quoting_style="none"))


def long_line(folder: Path) -> None:
    graph(folder, 100, 100)
    (folder / "nodes.csv").write_bytes(b"id,label\n" + b"1," * 50_000_000 + b"\n")


def gzip_bomb(folder: Path) -> None:
    graph(folder, 100, 100)
    (folder / "edges.csv").unlink()
    (folder / "edges.csv.gz").write_bytes(gzip.compress(b"n1,n2\n" * 10_000_000) * 200)  # 12 GB once unpacked.


def pickle_in_npz(folder: Path) -> None:
    import numpy as np

    np.savez(folder / "graph.npz", x=np.array([{}], dtype=object), edge_index=np.zeros((2, 1), int), y=np.zeros(1))


CASES: dict[str, tuple[Callable[[Path], None], str]] = {
    "100,000 nodes and 1 million edges": (partial(graph, nodes=10**5, edges=10**6), "."),
    "1 million nodes and 10 million edges": (partial(graph, nodes=10**6, edges=10**7), "."),
    "a million distinct strings": (partial(graph, nodes=10**6, edges=10**5, columns=1, strings=True), "."),
    "a line of 100 MB": (long_line, "."),
    "a gzip bomb": (gzip_bomb, "."),
    "a pickle in an npz file": (pickle_in_npz, "graph.npz"),
}


def measure(name: str) -> dict[str, object]:
    make, path = CASES[name]
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts from its parent's, so keep that small.
            pool.submit(make, Path(folder)).result()
        command = [sys.executable, "-m", "unsmooth", "inspect", path, "--json"]
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
            assert run.stderr is not None
            messages = run.stderr.read()
            _, status, usage = os.wait4(run.pid, 0)
        seconds = time.perf_counter() - start
    return {
        "case": name,
        "exit_status": os.waitstatus_to_exitcode(status),
        "seconds": round(seconds, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, 2),
        "machine": f"{platform.machine()}, {os.cpu_count()} cores",
        "messages": " ".join(messages.splitlines()),
    }


def main() -> None:
    rows = []
    for name in CASES:
        rows.append(measure(name))
        print(*rows[-1].values(), sep=" | ", flush=True)
    with RESULTS.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
