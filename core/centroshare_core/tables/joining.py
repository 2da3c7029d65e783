"""Put results beside the user's own columns."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from centroshare_core.errors import InputError
from centroshare_core.tables.table import Table


def join(table: Table, columns: Mapping[str, Any]) -> pd.DataFrame:
    """The user's table, then `columns`. A user's `cluster` becomes `cluster (original)`."""
    for name, values in columns.items():
        if len(values) != table.n_rows:
            raise InputError(
                "data",
                f"has {table.n_rows} rows, but the result's {name!r} has {len(values)}. "
                "Give the table that was clustered.",
            )
    frame = table.to_frame()
    taken = {*table.names, *columns}
    renamed = {}
    for name in table.names:
        if name in columns:
            new_name = name
            while new_name in taken:
                new_name += " (original)"
            taken.add(new_name)
            renamed[name] = new_name
    # By position: a Series would be aligned with the user's index.
    by_position = {name: getattr(values, "array", values) for name, values in columns.items()}
    results = pd.DataFrame(by_position, index=frame.index)
    return pd.concat([frame.rename(columns=renamed), results], axis="columns")
