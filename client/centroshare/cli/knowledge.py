"""`knowledge ...`, `export`, `import` and `trust ...`: knowledge that is already published."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from centroshare.cli.connection import Connection, Family
from centroshare.cli.flags import FileOutput, as_file, check_outputs
from centroshare.cli.terminal import Terminal
from centroshare_core.errors import InputError

if TYPE_CHECKING:
    from centroshare_core.knowledge import Knowledge
    from centroshare_schemas.knowledge import KnowledgeSummary, PrivacySpent


PUBLIC_KEY = re.compile(r"[0-9a-fA-F]{64}")

Reference = Annotated[str, Argument(help="An id, or owner/name[@version].")]
Reader = Annotated[str, Argument(help="An organisation's name, or '*' for all.")]
PublisherName = Annotated[str, Argument(help="What your organisation calls the publisher.")]


class KnowledgeCommands(Family):
    """See, share and delete published knowledge."""

    def list_(self) -> None:
        """List your knowledge, and what is shared with you."""
        columns = ["reference", "id", "n_clusters", "n_features", "shared_with", "expires_at"]
        empty = "You have published nothing, and nothing is shared with you."
        self.terminal.listing(self.client.list_knowledge(), [*columns, "description"], empty)

    def show(
        self, reference: Annotated[str, Argument(help="A file, an id or owner/name[@version].")]
    ) -> None:
        """Show all that a piece of knowledge holds."""
        from centroshare.client import as_knowledge
        from centroshare_core.knowledge import Knowledge

        if path := as_file(reference):
            knowledge = Knowledge.load(path)
            self.terminal.document(knowledge.to_dict() | {"hash": knowledge.hash})
        else:
            detail = self.client.describe_knowledge(reference)
            knowledge = as_knowledge(detail)
            self.terminal.record(detail, summary_fields(detail))
        if not self.terminal.as_json:
            show_content(self.terminal, knowledge, "Centroids")

    def grant(self, reference: Reference, org: Reader) -> None:
        """Share one version with an organisation."""
        summary = self.client.grant(reference, org)
        shared_with = readers(summary.shared_with)
        self.terminal.done(summary, f"{summary.reference} is shared with {shared_with}.")

    def revoke(self, reference: Reference, org: Reader) -> None:
        """Stop sharing every version under this name with an organisation, at once."""
        self.client.revoke(reference, org)
        summary = self.client.find_knowledge(reference)
        sentence = f"{summary.reference} is now shared with {readers(summary.shared_with)}."
        self.terminal.done(summary, f"Revoked. {sentence}")

    def delete(self, reference: Reference) -> None:
        """Delete one version: the newest, if the reference names none."""
        summary = self.client.find_knowledge(reference)
        self.client.delete_knowledge(summary)
        self.terminal.done({"deleted": summary.id}, f"Deleted {summary.reference}.")


class TrustCommands(Family):
    """Choose whose exported knowledge may be imported."""

    def add(
        self,
        name: PublisherName,
        key_or_file: Annotated[
            str, Argument(help="The public key from their `whoami`, or a file they exported.")
        ],
        *,
        fingerprint: Annotated[
            str | None, Option(help="As the publisher gave it to you by another route.")
        ] = None,
    ) -> None:
        """Trust a publisher, so that its exported knowledge can be imported."""
        from centroshare_core import signing

        is_key = PUBLIC_KEY.fullmatch(key_or_file)
        if not is_key and not Path(key_or_file).is_file():
            raise InputError(
                "key", "must be 64 hexadecimal digits, or the path of an exported file."
            )
        key = key_or_file.lower() if is_key else _key_in(Path(key_or_file))
        actual = signing.fingerprint(key)
        if fingerprint is not None and _digits(fingerprint) != _digits(actual):
            raise InputError(
                "--fingerprint", "is not this key's. Do not trust it; ask the publisher."
            )
        trusted = self.client.trust  # A missing API key is told before the question.
        if fingerprint is None and not is_key:  # Anyone can sign a file with a key of their own.
            self.terminal.note(f"The file's key has the fingerprint {actual}")
            question = f"Has {name} given you this fingerprint by another route, such as a call?"
            self.terminal.confirm(question, "--fingerprint, as the publisher gave it to you")
        publisher = trusted.add(name, key)
        self.terminal.done(
            publisher, f"Trusting {publisher.name}, fingerprint {publisher.fingerprint}"
        )

    def list_(self) -> None:
        """List the publishers that your organisation trusts."""
        columns = ["name", "fingerprint", "created_at"]
        self.terminal.listing(self.client.trust.list(), columns, "No publisher is trusted.")

    def remove(self, name: PublisherName) -> None:
        """Stop trusting a publisher. What was imported stays."""
        self.client.trust.remove(name)
        self.terminal.done({"removed": name}, f"No longer trusting {name}.")


def export(
    reference: Reference, output: FileOutput, connection: Connection, terminal: Terminal
) -> None:
    """Write your knowledge to a signed file, for another deployment."""
    check_outputs([], None, output)
    from centroshare_core.signing import fingerprint

    connection.client.export_knowledge(reference, output)
    signer = fingerprint(_key_in(output))
    terminal.done(
        {"output": str(output), "fingerprint": signer},
        f"Wrote {output}, signed with the key whose fingerprint is {signer}",
    )


def import_(
    file: Annotated[Path, Argument(help="From `export`.")],
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Take in a signed file from a publisher that you trust."""
    summary = connection.client.import_knowledge(file)
    terminal.record(summary, summary_fields(summary))


def _key_in(file: Path) -> str:
    from centroshare_core.knowledge import Knowledge

    Knowledge.load(file)  # Refuses a file that was changed after it was signed.
    if publication := json.loads(file.read_bytes()).get("publication"):
        return bytes.fromhex(publication["public_key"]).hex()
    raise InputError("file", "is not signed. Ask for one from `centroshare export`.")


def _digits(fingerprint: str) -> str:
    return re.sub(r"[\s:-]", "", fingerprint).lower()


class Exact(float):
    """A number that a table shows in full."""

    def __format__(self, precision: str) -> str:
        return repr(float(self)).removesuffix(".0")


def show_content(terminal: Terminal, knowledge: "Knowledge", heading: str) -> None:
    """Every number appears exactly as it is published."""
    terminal.heading(heading)
    header, columns = ["feature", *knowledge.cluster_names], list(knowledge.centroids)
    for name, values in (("(scale)", knowledge.scale), ("(log knee)", knowledge.log_knees)):
        if values is not None:
            header.append(name)
            columns.append(values)
    features = knowledge.features or [f"column {n + 1}" for n in range(knowledge.n_features)]

    def show(header: list[str], columns: Iterable[Iterable[float]]) -> None:
        rows = zip(features, *columns, strict=True)
        terminal.table(header, ([name, *map(Exact, values)] for name, *values in rows))

    show(header, columns)
    for name, parts in zip(knowledge.cluster_names, knowledge.subcentroids or (), strict=False):
        if len(parts):
            terminal.heading(f"Subcentroids of {name}")
            show(["feature", *(f"part {n + 1}" for n in range(len(parts)))], parts)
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
        "may be merged and published onward": summary.allow_onward or None,
        "signed by": summary.signed_by,
        "created": summary.created_at,
        "expires": summary.expires_at,
        "privacy spent": summary.privacy_spent and _spent(summary.privacy_spent),
    }


def readers(shared_with: list[str] | None) -> str:
    if not shared_with:
        return "nobody"
    return "every organisation" if "*" in shared_with else ", ".join(shared_with)


def _spent(spent: "PrivacySpent") -> str:
    total = f"epsilon {spent.epsilon:g} and delta {spent.delta:g} in total under this name"
    if unguarded := spent.releases_without_guarantee:
        return f"{total}, which bounds nothing: {unguarded} of its releases had no such guarantee"
    return total
