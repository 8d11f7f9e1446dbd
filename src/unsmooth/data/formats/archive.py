"""Named arrays from an npz archive, without unpickling, and without trusting the sizes that it states."""

import math
import zipfile
from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from unsmooth.errors import InputError

FREE_BYTES = 1 << 28
MOST_EXPANSION = 200


def read_arrays(file: Path, keys: Collection[str]) -> dict[str, np.ndarray]:
    """Those of `keys` that the archive has. Its other members are never opened."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = {key: archive.getinfo(f"{key}.npy") for key in keys if f"{key}.npy" in archive.namelist()}
            size = sum(member.file_size for member in members.values())
            if size > (limit := max(FREE_BYTES, MOST_EXPANSION * file.stat().st_size)):
                raise ValueError(
                    f"it unpacks to {size / 1e6:,.0f} MB, and the limit for a file of its size is {limit / 1e6:,.0f} "
                    "MB. If it is real data, save it without compression"
                )
            return {key: _read_member(archive, member) for key, member in members.items()}
    except Exception as error:  # zipfile and NumPy's header parser raise a dozen types between them.
        raise InputError(f"Cannot read {file} as an npz archive: {error}.") from error


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile cannot bound the others.
        raise ValueError(f"{member.filename} is compressed in a way that NumPy never uses")
    with archive.open(member) as stream:
        first_version = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(stream)
        if dtype.hasobject:
            raise ValueError(f"{member.filename} is a pickle, which could run code. Save it as a plain array")
        if math.prod(max(length, 1) for length in shape) * max(dtype.itemsize, 1) > member.file_size:
            raise ValueError(f"{member.filename} is shorter than its header says")
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)
