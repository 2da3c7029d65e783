"""`merge`, `summarise`, `compare` and `summaries`: one set of groups for several sites."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from centroshare.cli.connection import Connection, Family
from centroshare.cli.flags import (
    Seed,
    TableFile,
    TableFlags,
    TableOutput,
    as_file,
    as_items,
    check_outputs,
    load_source,
)
from centroshare.cli.terminal import Terminal, note_fields
from centroshare_core.errors import InputError

if TYPE_CHECKING:
    from centroshare_schemas.summaries import SiteSummary


def merge(
    sources: Annotated[
        list[str],
        Argument(metavar="ID_OR_FILE...", help="Files, ids or owner/name[@version], in any order."),
    ],
    *,
    output: Annotated[Path, Option("--output", "-o", help="The knowledge file to write.")],
    n_clusters: Annotated[
        int | None,
        Option("--clusters", help="How many groups, if none is named.", show_default="the best"),
    ] = None,
    shift: Annotated[
        bool | None,
        Option(
            "--shift/--no-shift",
            help="The sites may measure differently, or they measure alike.",
            show_default="decide, or ask",
        ),
    ] = None,
    names: Annotated[
        list[str] | None, Option(metavar="NAME,...", help="The merged groups' names, in order.")
    ] = None,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Make one knowledge from several, on this machine and with no rows."""
    if len(sources) < 2:
        raise InputError("sources", "give at least two to merge.")
    check_outputs(map(as_file, sources), None, output)
    from centroshare_core.consortium import merging

    loaded = [load_source(reference, connection) for reference in sources]
    sites = [
        at["reference"] if "id" in at else given
        for (_, at), given in zip(loaded, sources, strict=True)
    ]
    with terminal.progress("Merging"):
        merged = merging.merge([source for source, _ in loaded], sites, n_clusters, shift)
    if names:
        merged = merged.renamed(as_items(names))
    knowledge, members = merged.knowledge, merged.members.values()
    knowledge.save(output)

    profiles = merged.profiles
    rows = (
        [name, list(at), [f"{trait.direction} {trait.feature}" for trait in traits]]
        for name, traits, at in profiles
    )
    terminal.table(["merged group", "sites", "set apart by"], rows)
    terminal.say()
    if merged.counts:
        counts = ([count, f"{-nats + 0:.1f}"] for count, nats in sorted(merged.counts))
        terminal.table(["groups", "log evidence"], counts)
        terminal.say()
    terminal.notes(merged.notes)
    privacy = dict(knowledge.privacy) or "none declared"
    terminal.fields({"columns": knowledge.n_features, "privacy": privacy, "hash": knowledge.hash})
    about = {"knowledge": knowledge.to_dict(), "hash": knowledge.hash} | note_fields(merged.notes)
    groups = {each.name: each.groups for each in members}
    about["profiles"] = [
        each._asdict() | {"traits": [*map(vars, each.traits)]} for each in profiles
    ]
    about["counts"] = [{"count": count, "trails_by": nats} for count, nats in merged.counts]
    terminal.done(about | {"groups": groups, "output": str(output)}, f"Wrote {output}")


def summarise(
    file: TableFile,
    *,
    knowledge: Annotated[
        str, Option(metavar="ID_OR_FILE", help="A file, an id or owner/name[@version].")
    ],
    site: Annotated[
        str | None,
        Option(help="What to call this site.", show_default="the file's name; to send, your own"),
    ] = None,
    period: Annotated[str | None, Option(help="Such as 2026-03.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The file to write.")] = None,
    send: Annotated[
        bool, Option("--send", help="After showing it, send it to the knowledge's owner.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Send without asking.")] = False,
    seed: Seed = None,
    flags: TableFlags,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Show a site's shares and group means, to save or to send. No row leaves this machine."""
    if send and as_file(knowledge):
        raise InputError("--send", "needs knowledge on a deployment, but this is a file.")
    check_outputs([file, as_file(knowledge)], None, output)
    from centroshare_core.summaries import summarise_result
    from centroshare_core.task import Task

    source, origin = load_source(knowledge, connection)
    if site is None:
        site = str(connection.client.whoami().name) if send else file.name.partition(".")[0]
    options = flags.options().model_copy(update={"seed": seed})
    table = flags.read(file, None)
    with terminal.progress("Clustering") as advance:
        task = Task.from_table(table, [source], options)
        result = task.run(advance)
    terminal.notes(result.details, "Note (stays here)")
    with terminal.progress("Summarising"):
        summary = summarise_result(result, task.features, source, site, period)
    _show(terminal, summary)
    if output:
        output.write_text(summary.model_dump_json(indent=2) + "\n", encoding="utf-8")
        terminal.say(f"Wrote {output}")
    sent = None
    if send:
        owner = origin["reference"].partition("/")[0]
        if not yes:
            terminal.confirm(f"Send this to {owner}?", "--yes")
        sent = connection.client.send_summary(origin["id"], summary)
        terminal.say(f"Sent to {owner} as {sent.id}.")
    else:
        terminal.say("Nothing was sent.")
    terminal.document({"summary": summary, "id": sent and sent.id})


def _show(terminal: Terminal, summary: "SiteSummary") -> None:
    from centroshare_core.report.comparison import OTHER_GROUPS, Comparison

    terminal.heading("All that the summary holds")
    about = {"site": summary.site, "period": summary.period, "knowledge": summary.knowledge}
    terminal.fields(about | {"names in doubt": summary.has_doubts})
    terminal.say()
    groups = summary.groups
    shares = [
        "suppressed"
        if g.share is None
        else f"{g.share:.0%} ({g.share_low:.0%} to {g.share_high:.0%})"
        for g in groups
    ]
    means = (
        [f"mean of {feature}", *(group.means and group.means[at] for group in groups)]
        for at, feature in enumerate(Comparison([summary]).features)
    )
    header = ["", *(group.name or OTHER_GROUPS for group in groups)]
    terminal.table(header, [["share (95% interval)", *shares], *means])
    terminal.say()


def compare(
    files: Annotated[list[Path] | None, Argument(help="Files from `summarise`.")] = None,
    *,
    knowledge: Annotated[
        str | None, Option(metavar="ID", help="Add those that were sent about your knowledge.")
    ] = None,
    output: TableOutput = None,
    report: Annotated[Path | None, Option(help="Write an HTML page here.")] = None,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Put the summaries of several sites, or of several periods, side by side."""
    check_outputs(files or (), output, report)
    from centroshare_core.report.comparison import compare_sites
    from centroshare_core.tables import write_table

    received = connection.client.summaries(knowledge) if knowledge else []
    if not (files or received):
        lack = "none has been sent yet." if knowledge else "give their files, or --knowledge."
        raise InputError("summaries", lack)
    comparison = compare_sites([*(files or ()), *received])
    frame = comparison.to_frame()
    if output:
        write_table(frame, output)
    if report:
        report.write_text(comparison.report(), encoding="utf-8")

    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    rows = (
        [
            each["site"],
            each["period"],
            each["group"],
            "suppressed" if each["suppressed"] else f"{each['share']:.0%}",
            None if each["suppressed"] else f"{each['share_low']:.0%} to {each['share_high']:.0%}",
            each["has_doubts"],
        ]
        for each in records
    )
    terminal.table(["site", "period", "group", "share", "95% interval", "names in doubt"], rows)
    for path in filter(None, (output, report)):
        terminal.say(f"Wrote {path}")
    terminal.document(records)


class SummaryCommands(Family):
    """The summaries that you have sent."""

    def list(self) -> None:
        """List them."""
        columns = ["id", "knowledge_id", "site", "period", "created_at"]
        self.terminal.listing(self.client.sent_summaries(), columns, "You have sent none.")

    def delete(self, summary_id: str) -> None:
        """Withdraw one, or discard one that was sent to you."""
        self.client.delete_summary(summary_id)
        self.terminal.done({"deleted": summary_id}, f"Deleted {summary_id}.")
