"""`merge`: one set of groups for several sites."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from centroshare.cli.connection import Connection
from centroshare.cli.flags import as_file, check_outputs, load_source
from centroshare.cli.terminal import Terminal
from centroshare_core.errors import InputError


def merge(
    sources: Annotated[
        list[str],
        Argument(metavar="ID_OR_FILE...", help="Files, ids or owner/name[@version], in any order."),
    ],
    *,
    output: Annotated[Path, Option("--output", "-o", help="The knowledge file to write.")],
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Make one knowledge from several, on this machine and with no rows."""
    if len(sources) < 2:
        raise InputError("sources", "give at least two to merge.")
    check_outputs(map(as_file, sources), None, output)
    from centroshare_core import merging

    loaded = [load_source(reference, connection) for reference in sources]
    names = [
        at["reference"] if "id" in at else given
        for (_, at), given in zip(loaded, sources, strict=True)
    ]
    merged = merging.merge([source for source, _ in loaded], names)
    knowledge, members = merged.knowledge, merged.members.values()
    knowledge.save(output)

    rows = (
        [name, *([own for own, to in each.groups.items() if to == name] for each in members)]
        for name in knowledge.cluster_names
    )
    terminal.table(["merged group", *(each.name for each in members)], rows)
    terminal.say()
    for note in merged.notes:
        terminal.say(f"Note: {note}")
    privacy = dict(knowledge.privacy) or "none declared"
    terminal.fields({"columns": knowledge.n_features, "privacy": privacy, "hash": knowledge.hash})
    about = {"knowledge": knowledge.to_dict(), "hash": knowledge.hash, "notes": merged.notes}
    groups = {each.name: each.groups for each in members}
    terminal.done(about | {"groups": groups, "output": str(output)}, f"Wrote {output}")
