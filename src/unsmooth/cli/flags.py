"""The options that several commands share. Nothing here may import PyTorch, so that `--help` stays instant."""

import dataclasses
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from unsmooth.data.options import DataOptions
from unsmooth.errors import InputError
from unsmooth.text import decode


@dataclass(frozen=True, kw_only=True)
class Training:
    """How each model is trained.

    Attributes:
        width: The width of a hidden state, over all attention heads.
        epochs: The largest number of epochs.
        metric: The score to report and to choose by, such as roc_auc or mae. By default, the usual one for the data.
        set: Change a setting, as in tgcl.alpha=0.5. Repeat it for several. `unsmooth methods` lists them.
        config: A TOML file of the same settings, and of method and backbone. Flags win over it.
        device: Where to compute: cpu, or a GPU such as cuda or cuda:1.
    """

    width: int | None = None
    epochs: int | None = None
    metric: str | None = None
    set: tuple[str, ...] = ()
    config: Path | None = None
    device: str = "cpu"

    def keywords(self, options: DataOptions, **flags: Any) -> dict[str, Any]:
        """The keywords for the function that the command mirrors. `flags` are the command's own, None if not given."""
        from unsmooth.api.arguments import dotted
        from unsmooth.training.process import tune

        tune()
        settings = dotted(_read_toml(self.config) if self.config else {}) | dict(map(_assignment, self.set))
        chosen = {name: settings.pop(name) for name in ("method", "backbone") if name in settings}
        flags |= {"width": self.width, "epochs": self.epochs, "metric": self.metric, "device": self.device}
        given = {name: value for name, value in flags.items() if value is not None}
        return dataclasses.asdict(options) | chosen | given | {"settings": settings}


DataFlags = Annotated[DataOptions, Parameter(name="*", group="Data")]
TrainingFlags = Annotated[Training, Parameter(name="*", group="Training")]
JsonFlag = Annotated[bool, Parameter(help="Print one JSON object, and nothing else, on standard output.")]


def default_out(data: str | None, options: DataOptions, command: str) -> Path:
    """For the commands whose work is too long to throw away."""
    source = data or options.nodes or next(iter(options.edges), "")
    return Path("out") / f"{Path(source).resolve().stem}-{command}"


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, such as tgcl.alpha=0.5, not {text!r}.")
    return name.strip().lower(), value


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(file.read_bytes(), str(file)))
    except OSError as error:
        raise InputError(f"Cannot read --config {file}: {error.strerror}.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{file} is not valid TOML: {error}. Its lines look like lr = 0.01 or pooling = "max".'
        ) from error
