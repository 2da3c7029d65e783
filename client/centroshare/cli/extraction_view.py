"""What the source learns from an extraction. All of it stays on this machine."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from centroshare.cli.terminal import Terminal, as_text

if TYPE_CHECKING:
    from centroshare_core.source import Disclosure, Extraction, Profile

MOST_SHARED_VALUES = 20


def show_extraction(terminal: Terminal, extraction: "Extraction") -> None:
    for note in extraction.notes:
        terminal.say(f"Note: {note}")
    terminal.heading("What sets each cluster apart (stays here)")
    terminal.table(
        ["cluster", "rows", "compared with the others"],
        ([profile.name, profile.size, _traits(profile)] for profile in extraction.profiles),
    )
    terminal.heading("Disclosure check (stays here; distances are in units of scale)")
    _show_disclosure(terminal, extraction.disclosure)


def extraction_document(extraction: "Extraction") -> dict[str, Any]:
    return {
        "knowledge": extraction.knowledge.to_dict(),
        "hash": extraction.knowledge.hash,
        "notes": extraction.notes,
        "profiles": [asdict(profile) for profile in extraction.profiles],
        "disclosure": asdict(extraction.disclosure),
    }


def _traits(profile: "Profile") -> str:
    traits = (f"{each.direction} {each.feature} ({as_text(each.value)})" for each in profile.traits)
    return ", ".join(traits) or "nothing stands out"


def _show_disclosure(terminal: Terminal, disclosure: "Disclosure") -> None:
    influence, shared = disclosure.largest_influence, disclosure.shared_values
    terminal.fields(
        {
            "smallest group": f"{disclosure.smallest_group:,} rows",
            "nearest record": [
                f"{as_text(each.distance)} from {each.cluster}"
                for each in disclosure.nearest_records
            ],
            "largest influence": f"one record moves {influence.feature} of {influence.cluster} "
            f"by {as_text(influence.shift)}",
            "shared values": f"{len(shared):,}, each of which tells a fact about every member:"
            if shared
            else "none: no group's members all have the same value in a column",
        }
    )
    for each in shared[:MOST_SHARED_VALUES]:
        terminal.say(f"  all of {each.cluster} have {each.feature} = {as_text(each.value)}")
    if len(shared) > MOST_SHARED_VALUES:
        terminal.say(f"  and {len(shared) - MOST_SHARED_VALUES:,} more, which --json lists")
