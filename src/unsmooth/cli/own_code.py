"""`--model module:function`, the one way in which a command runs a user's code."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import cloudpickle
from cyclopts import Parameter

from unsmooth.errors import InputError, unknown

ModelFlag = Annotated[
    str | None, Parameter(name="--model", help="For a model of your own: the module:function that it was trained with.")
]


def named_function(text: str | None) -> Callable[..., Any] | None:
    """The module is one that Python finds from the current folder, or the path of a .py file."""
    if text is None:
        return None
    place, _, name = text.rpartition(":")
    is_file = place.endswith(".py")
    folder, module_name = (Path(place).parent, Path(place).stem) if is_file else (Path(), place)
    if not module_name.strip(".") or module_name.startswith(".") or not name.isidentifier():
        raise InputError(f"--model takes module:function or file.py:function, such as nets:make, not {text!r}.")
    if is_file and not Path(place).is_file():
        raise InputError(f"--model {text}: there is no file {place}.")
    sys.path.insert(0, str(folder.resolve()))
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(f"--model {text}: {error}, in {folder.resolve()} or among the installed packages.") from error
    if is_file and Path(module.__file__ or "").resolve() != Path(place).resolve():
        raise InputError(f"--model {text}: another module is already called {module_name}. Rename the file.")
    if not callable(function := getattr(module, name, None)):
        raise unknown(f"function in {place}", name, [key for key, value in vars(module).items() if callable(value)])
    cloudpickle.register_pickle_by_value(module)  # The machines of a cluster then need no copy of the file.
    return function
