"""Gather the planned columns into the matrix that is clustered."""

from collections.abc import Sequence

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.kernels.runtime import map_blocks
from centroshare_core.tables.choices import Columns
from centroshare_core.tables.labels import one_hot
from centroshare_core.tables.plan import Plan
from centroshare_core.utils.ranges import largest_size
from centroshare_core.utils.typing import Floats
from centroshare_core.utils.validation import LARGEST_VALUE, MIN_GROUP_SIZE
from centroshare_schemas.notes import Note, Remedy

# Small enough to stay in the processor's cache between being written and being checked.
BLOCK_CELLS = 1 << 16


def gather(plan: Plan, origins: Sequence[int]) -> tuple[Floats, list[Note]]:
    """The matrix of the planned features, and notes on their one-hot encoding."""
    columns, table = plan.columns, plan.columns.table
    is_as_given = len(plan.used) == len(table.names) and not (
        plan.categories or columns.codes or plan.recoded
    )
    if table.matrix is not None and is_as_given:
        return _checked(table.matrix, columns, origins), []

    sources: list[Floats] = []
    notes = []
    for position in sorted(plan.used):
        if position in plan.categories:
            categories, name = plan.categories[position], columns.names[position]
            labels = columns.read_labels(position, categories)
            encoded = one_hot(labels, categories)
            if (encoded.sum(axis=1) == 0).any():
                if plan.partners and not plan.allow_partial:
                    _refuse_other_words(encoded, len(labels.names), name, plan.owner)
                message = f"Rare or unknown values of {name!r} count as none of its categories."
                notes.append(Note("unknown_categories", message, columns=(name,)))
            sources += list(encoded.T)
        else:
            recoded = plan.recoded.get(position)
            sources.append(columns.values(position) if recoded is None else recoded)
    if table.parsed and (whole := _matrix_of(sources)) is not None:
        return _checked(whole, columns, origins), notes
    return _checked(np.empty((table.n_rows, len(sources))), columns, origins, sources), notes


def _refuse_other_words(encoded: Floats, n_values: int, name: str, owner: str) -> None:
    """A category that no row has, beside many rows with no category, may be spelt otherwise."""
    sizes, n_unknown = np.nansum(encoded, axis=0), (encoded.sum(axis=1) == 0).sum()
    are_many = n_unknown >= max(MIN_GROUP_SIZE, sizes.sum() / 3)
    if (are_many and not sizes.all()) or (n_values > 1 and not sizes.any()):
        raise InputError(
            "features",
            f"{n_unknown:,} cells of {name!r} are none of the categories that {owner} has there. "
            "If they are the same answers in other words, spell them as it does.",
            Remedy("If they are other categories", "allow_partial", True),
            Remedy("To leave the column out", "ignore", [name]),
        )


def _matrix_of(sources: Sequence[Floats]) -> Floats | None:
    """The matrix whose columns these are, if they are all of one. It then need not be copied."""
    whole = sources[0].base
    if not isinstance(whole, np.ndarray) or whole.shape != (len(sources[0]), len(sources)):
        return None
    # They come in the table's order, so as many views as it has columns are its columns.
    return whole if all(source.base is whole for source in sources) else None


def _checked(
    values: Floats, columns: Columns, origins: Sequence[int], sources: Sequence[Floats] = ()
) -> Floats:
    """`values`, with any `sources` copied into its columns. Refuses a value that is too large."""
    block_rows = max(BLOCK_CELLS // values.shape[1], 256)

    def fill(rows: slice) -> bool:
        block = values[rows]
        for position, source in enumerate(sources):
            block[:, position] = source[rows]
        return largest_size(block) > LARGEST_VALUE

    if any(map_blocks(fill, len(values), values.shape[1], most=block_rows)):
        is_beyond = (values > LARGEST_VALUE) | (values < -LARGEST_VALUE)
        row, position = divmod(int(is_beyond.argmax()), values.shape[1])
        place = columns.locate(row, origins[position])
        raise InputError(
            columns.table.field_name,
            f"{place} is infinite or beyond ±1e100. Correct the cell, or leave it empty.",
        )
    # Numba would compile every kernel a second time for a read-only array.
    return np.require(values, requirements=("C", "W"))
