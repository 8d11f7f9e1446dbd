"""Run the tutorials, and write their output and their figures into the docs. It needs an idle machine.

python docs/tutorials.py [NAME ...]

A `text` block holds the standard output of the block of commands or of Python before it.
"""

import contextlib
import io
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from unsmooth.cli.main import main

DOCS = Path(__file__).resolve().parent
FIGURES = {
    "pyg-model": "out/gcn/figures/score-by-depth.svg",
    "tables": "out/segments/figures/confusion.svg",
    "molecules": "out/logp/figures/predicted.svg",
}


def followed(text):
    """Run a page's code in the current folder, which gets the examples, and return the page with the new output."""
    shutil.copytree(DOCS.parent / "examples", "examples")
    names, outputs = {"__name__": "__main__"}, []

    def run(block):
        language, code = block.groups()
        if language == "text":
            lines = (line.rstrip() for line in outputs[-1].getvalue().rstrip().splitlines())
            return "\n".join(["```text", *lines, "```"])
        outputs.append(io.StringIO())
        with contextlib.redirect_stdout(outputs[-1]):
            if language == "python":
                exec(code, names)
            elif main(shlex.split(code)[1:]):
                raise RuntimeError(f"This command failed: {code}")
        return block[0]

    return re.sub(r"^```(\w*)\n(.*?)^```", run, text, flags=re.M | re.S)


if __name__ == "__main__":
    for name in sys.argv[1:] or [page.stem for page in (DOCS / "tutorials").glob("*.md")]:
        page = DOCS / "tutorials" / f"{name}.md"
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            page.write_text(followed(page.read_text("utf-8")), "utf-8")
            if name in FIGURES:
                shutil.copy(FIGURES[name], DOCS / "figures" / f"tutorial-{name}.svg")
