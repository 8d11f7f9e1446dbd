"""Copy the cells that `unsmooth reproduce` has measured into the results files.

python benchmarks/papers.py [OUT ...]

`papers.csv` gets the cells of the papers' tables that can be compared, which those on Reddit cannot. `papers-cells.csv`
gets those of every plan, with the settings that validation chose. Cells that are not in the given folders stay as they
are. The figures that the docs show come along.
"""

import csv
import shutil
import sys
from pathlib import Path

from harness import read, update, write

from unsmooth.studies.papers.plans import plans
from unsmooth.studies.papers.reproduction import REDDIT

DOCS = Path(__file__).parents[1] / "docs"
KEY = "plan", "data", "method", "backbone", "variant", "missing", "layers"
MEASURED = "data", "method", "missing", "layers", "metric", "mean", "std", "our_mean", "our_std", "runs"
FIGURES = {"dsgnn-figure-5": "diffs-by-layer", "dsgnn-figure-7": "tsne"}

if __name__ == "__main__":
    for out in sys.argv[1:] or ["out/papers"]:
        for file in sorted(Path(out).glob("*/cells.csv")):
            with file.open(newline="", encoding="utf-8") as stream:
                update("papers-cells.csv", [{"plan": file.parent.name, **row} for row in csv.DictReader(stream)], KEY)
        for plan, name in FIGURES.items():
            if (figure := Path(out, plan, "figures", f"{name}.svg")).exists():
                shutil.copy(figure, DOCS / "figures" / f"{plan}.svg")
    order = list(plans("reduced"))
    cells = sorted(read("papers-cells.csv"), key=lambda row: (order.index(row["plan"]), row["data"]))
    write("papers-cells.csv", cells)
    rows = [
        dict(zip(("paper", "table"), row["plan"].split("-table-"), strict=True))
        | {name: row[name].removeprefix("cells:") for name in MEASURED}
        for row in cells
        if row["mean"] and row["data"] != REDDIT
    ]
    write("papers.csv", rows)
