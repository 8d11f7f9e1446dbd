"""The test scores of some `unsmooth train` commands, as means of seeds 0 to 2.

python benchmarks/scores.py [WORD ...]

With words, only the commands that contain one of them are run again.
"""

import contextlib
import io
import json
import os
import statistics
import sys

from harness import update

from unsmooth.cli.main import main
from unsmooth.remedies import REMEDIES

COMMANDS = {
    "cora --method dsgnn --backbone gat --depth 24": 3,
    "cora --method tgcl --depth 10 --split 0.03/0.10/0.87": 3,
    "digits --method dsgnn --depth 32": 3,
    "cora --method gcnii --depth 64": 3,
    "cora --method dagnn": 3,
    "cora --method appnp": 3,
    "esol --method dsgnn --backbone gat --depth 15 --width 128": 3,
    "enzymes --method dsgnn --backbone gat --depth 2 --width 128": 3,
    "$UNSMOOTH_DATA/facebook_pages --target page_type": 3,
    **{f"cora --method {method} --depth 4": 1 for method in ("plain", *REMEDIES)},
}


def run(command, seed):
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(io.StringIO()) as said:
        status = main(["train", *map(os.path.expandvars, command.split()), "--seed", str(seed), "--json"])
    assert status == 0, said.getvalue()
    return json.loads(printed.getvalue())


if __name__ == "__main__":
    for command, seeds in COMMANDS.items():
        if any(word in command for word in sys.argv[1:] or [""]):
            runs = [run(command, seed) for seed in range(seeds)]
            means = {part: round(statistics.fmean(run[part] for run in runs), 4) for part in ("val", "test")}
            each = " ".join(f"{run['test']:.4f}" for run in runs)
            row = {"command": command, "metric": runs[0]["metric"], "seeds": seeds, **means, "test_by_seed": each}
            print(row, flush=True)
            update("scores.csv", [row], ["command"])
