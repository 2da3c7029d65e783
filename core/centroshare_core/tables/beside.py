"""Put results beside the user's own table, in a frame or in a file as like theirs as can be."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from centroshare_core.errors import InputError
from centroshare_core.tables.cells import (
    Cells,
    as_cells,
    holds_any,
    is_number,
    is_text,
    plain,
    to_text,
)
from centroshare_core.tables.earlier import ANSWER, Earlier
from centroshare_core.tables.keys import LINE
from centroshare_core.tables.layout import HEAD_ROWS
from centroshare_core.tables.table import Table
from centroshare_core.tables.write import (
    WRITERS,
    Target,
    format_of,
    has_formula,
    write_delimited,
    write_table,
    write_whole,
)

# For each format of text, the delimiters that it keeps from the user's file. The first is usual.
DELIMITERS = {"csv": (",", ";", "|"), "tsv": ("\t",)}


def join(table: Table, columns: Mapping[str, Any]) -> pd.DataFrame:
    """Put result columns after the user's own, and then each row's line in its file.

    Parameters
    ----------
    table : Table
    columns : dict of str to array of shape (n_rows,)
        They go with the table's rows by position. A user's column of the same name is renamed.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> from centroshare_core.tables import as_table
    >>> list(join(as_table([[1.5, 7]], ["mass", "cluster"]), {"cluster": [0]}))
    ['mass', 'cluster (original)', 'cluster']
    """
    columns = _with_lines(table, columns)
    own = _own_names(table, columns)
    frame = table.to_frame().iloc[:, [*own]].set_axis([*own.values()], axis="columns")
    # By position: a Series would be aligned with the user's index.
    by_position = {name: getattr(values, "array", values) for name, values in columns.items()}
    results = pd.DataFrame(by_position, index=frame.index, copy=False)
    return pd.concat([frame, results], axis="columns")


def write_beside(
    table: Table, columns: Mapping[str, Any], target: Target, format: str | None = None
) -> None:
    """Write what `join` gives, as `write_table` does, but keep the form of the user's file.

    An xlsx file comes back as itself, and text keeps its delimiter, decimal mark and spellings.
    """
    format = format_of(target, format)
    if table.lines is None:
        write_table(join(table, columns), target, format)
        return
    added = pa.table({name: plain(as_cells(v)) for name, v in _with_lines(table, columns).items()})
    if format == "xlsx" and table.workbook:
        from centroshare_core.tables.own_workbook import add_columns

        write_whole(target, partial(add_columns, table, added), format)
        return

    carry: Callable[[Table, int], Cells]
    write, carry, results = WRITERS[format], Table.typed_cells, added.columns
    kept = _own_names(table, added.column_names)
    if table.delimiter in DELIMITERS.get(format, ()):
        table = replace(table, columns=dict(enumerate(table.columns.values())))
        harmless = {place for place, at in enumerate(kept) if _is_harmless(table, at)}
        write = partial(write_delimited, delimiter=table.delimiter, harmless=harmless)
        carry = Table.cells
        results = [*map(_with_commas, results)] if _decimal_mark(table) == "," else results
    elif format in DELIMITERS:
        carry = _without_commas
    elif format == "xlsx":
        carry = _cell_by_cell
    own, names = [carry(table, at) for at in kept], [*kept.values(), *added.column_names]
    write_whole(target, partial(write, pa.table([*own, *results], names=names)), format)


def _with_lines(table: Table, columns: Mapping[str, Any]) -> dict[str, Any]:
    for name, values in columns.items():
        if len(values) != table.n_rows:
            raise InputError(
                "data",
                f"has {table.n_rows} rows, but the result's {name!r} has {len(values)}. "
                "Give the table that was clustered.",
            )
    return dict(columns) | ({} if table.lines is None else {LINE: table.lines.copy()})


def _own_names(table: Table, added: Collection[str]) -> dict[int, str]:
    """By position. A round of checks replaces the results of the round before."""
    earlier = Earlier.of(table).positions.values() if ANSWER in added else ()
    names = {at: name for at, name in enumerate(table.names) if at not in earlier}
    for position, name in names.items():
        while name in added or (name != names[position] and name in names.values()):
            name += " (original)"
        names[position] = name
    return names


def _is_harmless(table: Table, position: int) -> bool:
    """A number is no formula, so in a column of them only the other cells need a look."""
    if position not in table.parsed:
        return False
    others = ~np.isfinite(table.parsed[position])
    return not (others.any() and has_formula(table.cells(position).filter(others)))


def _decimal_mark(table: Table) -> str:
    """That of most of a text file's columns, or else the one that goes with its delimiter."""
    if table.notation.declared or table.notation.mark == ".":
        return table.notation.mark or "."
    heads = (to_text(table.cells(at)[:HEAD_ROWS]).drop_null() for at in range(len(table.names)))
    peeks = ["".join(filter(is_number, head.to_pylist())) for head in heads]
    marks = ",." if table.notation.mark == "," else ".,"
    return max(marks, key=lambda mark: sum(mark in peek for peek in peeks))


def _with_commas(cells: Cells) -> Cells:
    is_decimal = pa.types.is_floating(cells.type)
    return pc.replace_substring(to_text(cells), ".", ",") if is_decimal else cells


def _without_commas(table: Table, position: int) -> Cells:
    """As written, except for numbers with commas inside, which another delimiter would confuse."""
    cells = table.cells(position)
    return cells if is_text(cells) and not holds_any(cells, b",") else table.typed_cells(position)


def _cell_by_cell(table: Table, position: int) -> Cells:
    """A sheet can hold a word such as n.d. among a column's numbers, and leave them numbers."""
    cells = table.typed_cells(position)
    if not is_text(cells) or (numbers := table.written_numbers(position)) is None:
        return cells
    is_word = pa.array(np.isnan(numbers.values).astype(np.int8))
    kinds = [pa.array(numbers.values), cells.combine_chunks()]
    return pa.chunked_array([pa.UnionArray.from_sparse(is_word, kinds)])
