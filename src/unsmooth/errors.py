"""The one error and the one warning that users are meant to see."""

import difflib
import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or usage. The message names the cause and what to do; the command prints it and exits with 2."""


class InputWarning(UserWarning):
    """Something in the input was dropped, merged or interpreted."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`. It lists the near ones, or else the first few."""
    names = list(known)
    by_folded = {known_name.casefold(): known_name for known_name in names}
    if near := difflib.get_close_matches(name.casefold(), by_folded):
        return InputError(f"Unknown {kind} {name!r}. Did you mean {' or '.join(repr(by_folded[n]) for n in near)}?")
    listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    return InputError(f"Unknown {kind} {name!r}. " + (f"Choose from: {listed}." if names else "There are none."))
