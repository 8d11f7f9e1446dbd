"""An output folder in which writes are atomic and never replace a file that someone else wrote."""

import hashlib
import os
import secrets
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from unsmooth.errors import InputError

_RECEIPTS = ".unsmooth"


class Folder:
    """Each file that we write leaves a receipt: an empty file named after the hash of its name and content.

    The receipt exists before the file does, so neither a kill nor a second writer can make our file look foreign,
    and a file that the user has edited since counts as theirs.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for an unknown user)

    def claim(self, *names: str) -> None:
        """Refuse now, before any long work, if the folder or one of these files could not be written later."""
        try:
            (self.path / _RECEIPTS).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write into {self.path}: {error.strerror}. Choose another --out.") from error
        if not os.access(self.path, os.W_OK):
            raise InputError(f"Cannot write into {self.path}: it is read-only. Choose another --out.")
        for name in names:
            if os.path.lexists(parent := (self.path / name).parent) and not (
                parent.is_dir() and os.access(parent, os.W_OK)
            ):
                raise InputError(f"{parent} is not a folder that can be written. Move it, or choose another --out.")
            self._receipt_of_existing(name)

    def lock(self) -> FileLock:
        """For a command to hold while it writes files that belong together."""
        self.claim()
        return FileLock(self.path / _RECEIPTS / "lock")

    def write(self, name: str, content: bytes | str) -> Path:
        content = content.encode() if isinstance(content, str) else content
        self.claim()
        old, new = self._receipt_of_existing(name), self._receipt(name, content)
        new.touch()
        write_atomically(self.path / name, content)
        if old and old != new:
            old.unlink(missing_ok=True)
        return self.path / name

    def remove(self, name: str) -> None:
        """Delete the file if it is ours."""
        with suppress(InputError):
            if receipt := self._receipt_of_existing(name):
                (self.path / name).unlink(missing_ok=True)
                receipt.unlink(missing_ok=True)

    def _receipt(self, name: str, content: bytes) -> Path:
        return self.path / _RECEIPTS / hashlib.sha256(name.encode() + b"\0" + content).hexdigest()[:32]

    def _receipt_of_existing(self, name: str) -> Path | None:
        file = self.path / name
        for _ in range(2):  # Another writer may replace the file and its receipt between our two looks.
            if not os.path.lexists(file):
                return None
            if file.is_file() and (receipt := self._receipt(name, file.read_bytes())).exists():
                return receipt
        raise InputError(f"{file} was written or changed by something else. Move it, or choose another --out.")


def write_atomically(file: Path, content: bytes) -> None:
    """Afterwards, and after a kill or a full disk at any point, `file` holds either its old content or the new."""
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".{file.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
