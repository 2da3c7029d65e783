"""A result, for a person to read."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from centroshare.cli.terminal import Terminal

if TYPE_CHECKING:
    from centroshare_core.result import Result

MOST_COLUMNS_NAMED = 50


def show_result(terminal: Terminal, result: "Result", written: Sequence[Path]) -> None:
    show_columns(terminal, result.features, len(result.centroids[0]), result.notes)
    if result.search:
        terminal.heading(f"Parameters tried, best first by {result.search.ranked_by}")
        trials = result.search.table
        rows = ([*trial.params.values(), _rounded(trial.score)] for trial in trials)
        terminal.table([*trials[0].params, result.search.ranked_by], rows)
    if len(result.sources) > 1:
        terminal.say()
        terminal.table(
            ["source", "knowledge", "weight"],
            (
                [number, source.reference or source.hash, _rounded(source.weight)]
                for number, source in enumerate(result.sources, 1)
            ),
        )
    terminal.say()
    terminal.say(result.summary, bold=True)
    terminal.say()
    _show_clusters(terminal, result)
    terminal.say()
    scores = {name: _rounded(score) for name, score in result.scores if score is not None}
    stop = "converged" if result.converged else "stopped without converging"
    terminal.fields(
        {
            "scores": scores or None,
            "algorithm": f"{result.algorithm}, {stop} at iteration {result.n_iter}",
            "parameters": result.params or None,
            "seed": str(result.seed),
            "job": result.job_id,
        }
    )
    show_written(terminal, written)
    if terminal.as_json:
        terminal.document(result.to_dict() | {"job_id": result.job_id})


def show_columns(
    terminal: Terminal, features: Sequence[str] | None, width: int, notes: Sequence[str]
) -> None:
    if features:
        more = len(features) - MOST_COLUMNS_NAMED
        names = ", ".join(features[:MOST_COLUMNS_NAMED]) + f" and {more:,} more" * (more > 0)
        terminal.say(f"Columns used ({len(features):,}): {names}")
    else:
        terminal.say(f"Columns used ({width:,}): by position, as they have no names")
    for note in notes:
        terminal.say(f"Note: {note}")


def show_written(terminal: Terminal, written: Sequence[Path]) -> None:
    for path in written:
        terminal.say(f"Wrote {path}")
    if not written and not terminal.as_json:
        terminal.note("Nothing was saved. Give -o FILE to keep the answer for each row.")


def _show_clusters(terminal: Terminal, result: "Result") -> None:
    header = ["cluster", "name", "rows", "status", "source weight", "drift"]
    rows = [
        [number, each.name, each.size, each.status, _rounded(each.weight), _rounded(each.drift)]
        for number, each in enumerate(result.clusters)
    ]
    shown = len(header) if result.knowledge_used else header.index("status")
    terminal.table(header[:shown], (row[:shown] for row in rows))


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, 3)
