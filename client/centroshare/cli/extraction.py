"""The options that `extract` and `publish` share, and the extraction that they describe."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from centroshare.cli.connection import Connection
from centroshare.cli.parsing import as_bounds, as_items, as_value
from centroshare.cli.references import load_source
from centroshare.cli.table_flags import ColumnFlags, ReadFlags
from centroshare.cli.terminal import Terminal

if TYPE_CHECKING:
    from centroshare_core.source import Extraction


@dataclass(frozen=True)
class ExtractFlags:
    clusters: Annotated[
        str | None,
        typer.Option(metavar="K|auto", help="Find this many groups.", show_default="auto"),
    ] = None
    labels: Annotated[
        str | None, typer.Option(metavar="COL", help="Use the existing groups in this column.")
    ] = None
    seed: Annotated[int | None, typer.Option(min=0, help="Repeats a run exactly.")] = None
    method: Annotated[
        str | None, typer.Option(help="kmeans, fcm, mec or rmcm2.", show_default="kmeans")
    ] = None
    names: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="Name the clusters, in order.")
    ] = None
    previous: Annotated[
        str | None,
        typer.Option(metavar="KNOWLEDGE", help="Keep this version's cluster order and names."),
    ] = None
    no_log: Annotated[
        bool, typer.Option("--no-log", help="Never put skewed columns on a log scale.")
    ] = False
    min_group_size: Annotated[
        int | None,
        typer.Option(help="The fewest values behind any published number.", show_default="10"),
    ] = None
    epsilon: Annotated[
        float | None, typer.Option(help="Add differential privacy. Needs --bounds.")
    ] = None
    delta: Annotated[float | None, typer.Option(help="The slack in that guarantee.")] = None
    bounds: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=LOW:HIGH", help="A public range, not read from the data."),
    ] = None


def run_extraction(
    file: Path,
    flags: ExtractFlags,
    column_flags: ColumnFlags,
    read_flags: ReadFlags,
    connection: Connection,
    terminal: Terminal,
) -> "Extraction":
    options: dict[str, Any] = {
        "n_clusters": flags.clusters and as_value(flags.clusters),
        "method": flags.method,
        "names": as_items(flags.names) or None,
        "previous": load_source(flags.previous, connection)[0] if flags.previous else None,
        "log": not flags.no_log,
        "min_group_size": flags.min_group_size,
        "epsilon": flags.epsilon,
        "delta": flags.delta,
        "bounds": as_bounds(flags.bounds) or None,
        "random_state": flags.seed,
    }
    with terminal.progress("Extracting") as advance:
        from centroshare_core.source import extract
        from centroshare_core.tables import ColumnOptions

        return extract(
            file,
            labels=flags.labels,
            column_options=ColumnOptions(**column_flags.options()),
            read_options=read_flags.options(),
            progress=advance,
            **{name: value for name, value in options.items() if value is not None},
        )
