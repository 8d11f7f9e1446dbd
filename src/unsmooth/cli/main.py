"""The `unsmooth` command: one message and status 2 for bad input, 1 for anything else."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from unsmooth import __version__, progress
from unsmooth.cli.diagnose import diagnose
from unsmooth.cli.evaluate import evaluate
from unsmooth.cli.fit import fit
from unsmooth.cli.inspect import inspect
from unsmooth.cli.methods import methods
from unsmooth.cli.predict import predict
from unsmooth.cli.report import report
from unsmooth.cli.reproduce import reproduce
from unsmooth.cli.sweep import sweep
from unsmooth.cli.train import train
from unsmooth.errors import InputError, InputWarning

app = App(
    name="unsmooth",
    help="Find out why a deep graph neural network fails, fix it, and train it fast.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
_COMMANDS = inspect, train, sweep, diagnose, fit, predict, evaluate, reproduce, report, methods
for _position, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_position)  # type: ignore[call-overload]


def main(argv: Sequence[str] | None = None) -> int:
    # OpenMP reads this when PyTorch loads. Its default spins for milliseconds at every barrier, which makes a deep
    # stack tens of times slower as soon as another program keeps a core busy.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console such as Windows's cannot show Greek letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), progress.shown():
            warnings.simplefilter("always", InputWarning)
            warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=sys.stderr)
            return app(argv, exit_on_error=False, print_error=False) or 0
    except (InputError, CycloptsError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
