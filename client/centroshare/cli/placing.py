"""`assign` and `memberships`: place rows among centres that stay where they are."""

from pathlib import Path
from typing import Annotated, Any

import typer

from centroshare.cli.connection import Connection
from centroshare.cli.destinations import TableOutput, check_fits, check_outputs, write_beside
from centroshare.cli.references import Local, as_file, load_source
from centroshare.cli.result_view import show_columns, show_written
from centroshare.cli.table_flags import ColumnFlags, ReadFlags, TableFile
from centroshare.cli.terminal import Terminal

ROWS_SHOWN = 20


def assign(
    file: TableFile,
    *,
    model: Annotated[Path, typer.Option(help="From `cluster --save-model` or `jobs model`.")],
    output: TableOutput = None,
    column_flags: ColumnFlags,
    read_flags: ReadFlags,
    terminal: Terminal,
) -> None:
    """Label new rows with a saved model, on this machine and without refitting."""
    check_outputs([file, model], output)
    import numpy as np

    from centroshare_core.assignment import NO_CLUSTER
    from centroshare_core.model import Model
    from centroshare_core.tables import ColumnOptions

    fitted, table = Model.load(model), read_flags.read(file)
    check_fits(table, output)
    rows = fitted.assign(table, ColumnOptions(**column_flags.options()))
    write_beside(table, rows.columns(), output)

    show_columns(terminal, fitted.features, fitted.n_features_in, rows.notes)
    flags = np.column_stack([np.ones_like(rows.outliers), rows.borderline, rows.outliers])
    counts = [
        [number, name, *flags[rows.labels == number].sum(axis=0).tolist()]
        for number, name in enumerate(rows.cluster_names)
    ]
    if empty := int((rows.labels == NO_CLUSTER).sum()):
        counts.append([None, "(no usable value)", empty, None, None])
    terminal.say()
    terminal.table(["cluster", "name", "rows", "borderline", "outlying"], counts)
    terminal.say()
    show_written(terminal, [output] if output else [])
    if terminal.as_json:
        terminal.document(
            {
                "features": fitted.features,
                "notes": rows.notes,
                "cluster_names": rows.cluster_names,
                "labels": rows.labels.tolist(),
                "memberships": rows.memberships.tolist(),
                "values_used": rows.values_used.tolist(),
                "borderline": np.flatnonzero(rows.borderline).tolist(),
                "outliers": np.flatnonzero(rows.outliers).tolist(),
            }
        )


def memberships(
    file: TableFile,
    *,
    knowledge: Annotated[
        str, typer.Option(metavar="ID_OR_FILE", help="A file, an id or owner/name[@version].")
    ],
    output: TableOutput = None,
    local: Local = False,
    rule: Annotated[str, typer.Option(help="fcm or mec.")] = "fcm",
    m: Annotated[
        float | None, typer.Option("--m", help="The fuzzifier of fcm.", show_default="2")
    ] = None,
    beta: Annotated[float | None, typer.Option(help="The softness of mec.")] = None,
    scaling: Annotated[str, typer.Option(help="auto, or none for raw distances.")] = "auto",
    column_flags: ColumnFlags,
    read_flags: ReadFlags,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Give each row's memberships in the source's own centroids. Nothing is fitted."""
    knowledge_file = as_file(knowledge)
    check_outputs([file, knowledge_file], output)
    from centroshare_core.preprocessing.units import unit_mismatches
    from centroshare_core.tables import ColumnOptions
    from centroshare_core.tables.features import aligned, as_features

    table, options = read_flags.read(file), column_flags.options()
    check_fits(table, output)
    source, origin = load_source(knowledge, connection)
    rows = as_features(table, source, ColumnOptions(**options))
    settings: dict[str, Any] = {"rule": rule, "m": m, "beta": beta, "scaling": scaling}
    if local or knowledge_file:
        from centroshare_core.estimators.ktcm import source_memberships

        terminal.note("Running on this machine. No row is sent.")
        shares = source_memberships(source, rows, **settings)
    else:
        with connection.open() as client:
            terminal.note(f"Running on {client.url}. Only the columns used are sent.")
            shares = client.memberships(origin["id"], table, **settings, **options)
    write_beside(table, {f"membership_{n}": column for n, column in enumerate(shares.T)}, output)

    notes = [*rows.notes, *unit_mismatches(rows, aligned(source, rows))]
    names = source.cluster_names
    show_columns(terminal, rows.names, rows.values.shape[1], notes)
    if terminal.as_json:
        about = {"features": rows.names, "notes": notes, "cluster_names": names}
        terminal.document(about | {"memberships": shares.tolist()})
    else:
        first = shares[:ROWS_SHOWN].round(3).tolist()
        terminal.heading(f"Rows 1 to {len(first)} of {len(shares):,}")
        terminal.table(["row", *names], ([n, *row] for n, row in enumerate(first, 1)))
        terminal.say()
    show_written(terminal, [output] if output else [])
