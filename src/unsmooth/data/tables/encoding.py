"""Apply a model's encoders to a table, and say where the table is unlike the training data."""

from collections.abc import Sequence

from unsmooth.data.tables.columns import Table
from unsmooth.data.tables.messages import count, quote, some
from unsmooth.errors import InputError, warn
from unsmooth.features.blocks import Block
from unsmooth.features.encoders import Encoder, NumberEncoder

_MOST_WARNINGS = 5


def encode_columns(table: Table, encoders: Sequence[Encoder]) -> list[Block]:
    if absent := [quote(encoder.column) for encoder in encoders if table.find(encoder.column) is None]:
        raise InputError(
            f"{table.file} lacks columns that the model was trained with: {some(absent)}. "
            "Add them; their cells may be blank."
        )
    _check_vector_lengths(table, encoders)
    _mention_far_values(table, [encoder for encoder in encoders if isinstance(encoder, NumberEncoder)])
    return [encoder.encode(table.get(encoder.column, "--use")) for encoder in encoders]


def _check_vector_lengths(table: Table, encoders: Sequence[Encoder]) -> None:
    """A longer vector is another embedding, whose first numbers mean something else."""
    lengths = {
        encoder.column.rpartition("[")[0]: encoder.vector_length
        for encoder in encoders
        if isinstance(encoder, NumberEncoder) and encoder.vector_length
    }
    for name, length in lengths.items():
        if (found := len(table.elements(name))) > length:
            raise InputError(f"{table.file}: {quote(name)} has {found} numbers a row, and had {length} in training.")


def _mention_far_values(table: Table, encoders: Sequence[NumberEncoder]) -> None:
    unusual = []
    for encoder in encoders:
        column = table.get(encoder.column, "--use")
        if (far := encoder.far_outside(column)).any():
            unusual.append(quote(column.name))
            if len(unusual) <= _MOST_WARNINGS:
                column.mention(far, f"far outside the training range, {encoder.range_in_words()}")
    if more := unusual[_MOST_WARNINGS:]:
        warn(f"{table.file}: values far outside the training range in {count(len(more), 'more column')}: {some(more)}.")
