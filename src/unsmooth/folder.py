"""An output folder in which writes are atomic and never replace a file that someone else wrote."""

import hashlib
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from unsmooth.errors import InputError
from unsmooth.progress import say

_RECEIPTS = ".unsmooth"
_BLOCK_BYTES = 2**20
_SECONDS_TO_WRITE = 60  # A partial file that is older belongs to a process that was killed.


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

    @contextmanager
    def lock(self, wait: bool = True) -> Iterator[None]:
        """Every command holds this while it writes. Unless it may `wait`, it refuses a folder that is in use."""
        self.claim()
        lock = FileLock(self.path / _RECEIPTS / "lock")
        try:
            held = lock.acquire(timeout=1)
        except Timeout:
            busy = f"Another command is at work in {self.path}."
            if not wait:
                raise InputError(f"{busy} Wait for it, or choose another --out.") from None
            say(f"{busy} Waiting for it.")
            held = lock.acquire()
        with held:
            for partial in self.path.glob(f"{_RECEIPTS}/*.partial"):
                with suppress(FileNotFoundError):  # A sweep stores its runs without the lock.
                    if partial.stat().st_mtime < time.time() - _SECONDS_TO_WRITE:
                        partial.unlink()
            yield

    def write(self, name: str, content: bytes | str | BinaryIO) -> Path:
        """An open file is copied from its start, and is never in memory as a whole."""
        content = content.encode() if isinstance(content, str) else content
        self.claim()
        old, new = self._receipt_of_existing(name), self._receipt(name, content)
        new.touch()
        self.write_without_receipt(name, content)
        if old and old != new:
            old.unlink(missing_ok=True)
        return self.path / name

    def write_without_receipt(self, name: str, content: bytes | BinaryIO) -> None:
        """For a file whose name is a hash, and so cannot be a user's."""
        (self.path / _RECEIPTS).mkdir(parents=True, exist_ok=True)
        write_atomically(self.path / name, content, self.path / _RECEIPTS / f"{secrets.token_hex(8)}.partial")

    def names(self, *patterns: str) -> list[str]:
        return [file.relative_to(self.path).as_posix() for pattern in patterns for file in self.path.glob(pattern)]

    def read_own(self, name: str) -> bytes | None:
        """The file's content, if it is ours."""
        with suppress(InputError):
            if self._receipt_of_existing(name):
                return (self.path / name).read_bytes()
        return None

    def remove(self, name: str) -> None:
        """Delete the file if it is ours."""
        with suppress(InputError):
            if receipt := self._receipt_of_existing(name):
                (self.path / name).unlink(missing_ok=True)
                receipt.unlink(missing_ok=True)

    def _receipt(self, name: str, content: bytes | BinaryIO) -> Path:
        digest = hashlib.sha256(name.encode() + b"\0")
        for block in _blocks(content):
            digest.update(block)
        return self.path / _RECEIPTS / digest.hexdigest()[:32]

    def _receipt_of_existing(self, name: str) -> Path | None:
        file = self.path / name
        for _ in range(2):  # Another writer may replace the file and its receipt between our two looks.
            if not os.path.lexists(file):
                return None
            if file.is_file():
                with file.open("rb") as content:
                    if (receipt := self._receipt(name, content)).exists():
                        return receipt
        raise InputError(f"{file} was written or changed by something else. Move it, or choose another --out.")


def _blocks(content: bytes | BinaryIO) -> Iterator[bytes]:
    if isinstance(content, bytes):
        yield content
    else:
        content.seek(0)
        yield from iter(lambda: content.read(_BLOCK_BYTES), b"")


def write_atomically(file: Path, content: bytes | BinaryIO, partial: Path) -> None:
    """Afterwards, and after a kill or a full disk at any point, `file` holds either its old content or the new."""
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("xb") as stream:
            stream.writelines(_blocks(content))
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
