"""Knowledge, for a person to read. Every number appears exactly as it is published."""

from typing import TYPE_CHECKING, Any

from centroshare.cli.terminal import Terminal

if TYPE_CHECKING:
    from centroshare_core.knowledge import Knowledge
    from centroshare_schemas.knowledge import KnowledgeSummary, PrivacySpent


class Exact(float):
    """A number that a table shows in full."""

    def __format__(self, precision: str) -> str:
        return repr(float(self)).removesuffix(".0")


def show_content(terminal: Terminal, knowledge: "Knowledge") -> None:
    header, columns = ["feature", *knowledge.cluster_names], list(knowledge.centroids)
    for name, values in (("(scale)", knowledge.scale), ("(log knee)", knowledge.log_knees)):
        if values is not None:
            header.append(name)
            columns.append(values)
    features = knowledge.features or [f"column {n + 1}" for n in range(knowledge.n_features)]
    rows = ([name, *map(Exact, values)] for name, *values in zip(features, *columns, strict=True))
    terminal.table(header, rows)
    terminal.say()
    categories = {f"categories of {name}": kept for name, kept in knowledge.categories.items()}
    declared = dict(knowledge.privacy) or "nothing"
    terminal.fields({**categories, "privacy declared": declared, "hash": knowledge.hash})


def summary_fields(summary: "KnowledgeSummary") -> dict[str, Any]:
    return {
        "id": summary.id,
        "reference": summary.reference,
        "description": summary.description,
        "shared with": None if summary.shared_with is None else readers(summary.shared_with),
        "signed by": summary.signed_by,
        "created": summary.created_at,
        "expires": summary.expires_at,
        "privacy spent": summary.privacy_spent and _spent(summary.privacy_spent),
    }


def readers(shared_with: list[str]) -> str:
    return "every organisation" if "*" in shared_with else ", ".join(shared_with) or "nobody"


def _spent(spent: "PrivacySpent") -> str:
    total = f"epsilon {spent.epsilon:g} and delta {spent.delta:g} in total under this name"
    if unguarded := spent.releases_without_guarantee:
        return f"{total}, which bounds nothing: {unguarded} of its releases had no such guarantee"
    return total
