"""Find the rows that sum up others: a total at the end, or an average under each group."""

import re
from collections.abc import Callable
from itertools import islice

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.tables.cells import matches
from centroshare_core.tables.header import JUDGED_COLUMNS
from centroshare_core.tables.table import Table
from centroshare_core.utils.typing import Floats
from centroshare_core.utils.wording import MOST_LINES_OF_A_NOTE, list_lines
from centroshare_schemas.notes import Note, Remedy

WORDS = {
    "sum": "(?:grand |sub-?)?totals?|sum|summe|gesamt|totale?|totaal|итого|合计|合計",
    "mean": "average|avg|mean|mittelwert|moyenne|promedio|среднее|平均",
    "median": "median",
}
STATISTIC = "|".join(f"(?P<{name}>{words})" for name, words in WORDS.items())
# Alone, or beside a group's name, as a spreadsheet's subtotals have it.
CLAIM = rf"(?i)^(?:.*\s)?(?:{STATISTIC})(?:[\s:].*)?$"
# Max is also a name, so these count only directly below one of the above.
FURTHER_WORDS = {
    "deviation": r"s\.?d\.?|st(?:an)?d?(?:ard)?\.? ?dev\w*\.?|std",
    "error": r"s\.?e\.?m?\.?|st(?:an)?d(?:ard)?\.? ?err\w*",
    "least": r"min(?:imum|\.)?",
    "most": r"max(?:imum|\.)?",
    "count": "n|count",
}
FURTHER = "|".join(f"(?P<{name}>{words})" for name, words in FURTHER_WORDS.items())
FURTHER_CLAIM = re.compile(rf"(?i)\s*(?:{FURTHER})[\s:]*")
LABEL_COLUMNS = 3
# An average that was rounded to fewer digits than this could be a record's value by chance.
DIGITS = 3


def find_totals(table: Table) -> tuple[list[int], list[Note]]:
    """The rows that are named like a statistic of the rows above them, and are that."""
    assert table.lines is not None
    claims = _claims(table)
    if len(claims) in (0, table.n_rows) or 2 * len(claims) > table.n_rows + len(WORDS):
        return [], []
    read = map(table.numbers, range(min(len(table.headings), JUDGED_COLUMNS)))
    numbers = np.array([it.values for it in read if it.is_numeric]).reshape(-1, table.n_rows).T
    is_record = ~np.isin(np.arange(table.n_rows), list(claims))
    totals: list[int] = []
    group, start = slice(0), 0
    for row, statistic in claims.items():
        if row > start:
            group = slice(start, row)
        start = row + 1
        # Only the last rows can sum up the whole table.
        is_last = not is_record[row:].any()
        spans = [numbers[group], *([numbers[is_record]] if is_last else [])]
        spans = [above for above in spans if is_last or len(above) > 1]
        follows_one = is_last and totals[-1:] == [row - 1]
        if follows_one or any(_sums_up(numbers[row], above, statistic) for above in spans):
            totals.append(row)
    # Where "average" is a rating, a few rows agree with those above them by chance.
    if 2 * len(totals) < len(claims):
        totals = [row for row in totals if claims[row] == "sum" and not is_record[row:].any()]

    notes = []
    if lines := table.lines[totals].tolist():
        message = f"Skipped {list_lines(lines)}, which sum{'s' * (len(lines) == 1)} up the others."
        remedy = Remedy("If every row is a record", "last_line", int(table.lines[-1]))
        notes.append(Note("total_skipped", message, lines=tuple(lines), remedies=(remedy,)))
    kept = sorted(claims.keys() - set(totals))
    if 3 * len(kept) > table.n_rows:  # So common a word is a rating, unless it ends the table.
        kept = [row for row in kept if claims[row] == "sum" and not is_record[row:].any()]
    if lines := table.lines[kept[:MOST_LINES_OF_A_NOTE]].tolist():
        why = "named like a total or an average, but not that of the rows above"
        remedy = Remedy("If that is no record", "skip_lines", lines if len(lines) < 10 else None)
        message = f"Kept {list_lines(table.lines[kept])}: {why}."
        notes.append(Note("total_kept", message, lines=tuple(lines), remedies=(remedy,)))
    return totals, notes


def refuse_totals(table: Table) -> None:
    """For a reading in which the other rows may not decide what the last one is."""
    assert table.lines is not None
    claims = _claims(table)
    if [*claims.values()].count(claims.get(table.n_rows - 1, "")) == 1:
        remedy = Remedy("To say where the records end", "last_line")
        raise InputError("last_line", f"line {table.lines[-1]} may sum up the others.", remedy)


def _claims(table: Table) -> dict[int, str]:
    """The statistic that each row claims to be, in the rows' order."""
    claims = {}
    texts = (cells for at in range(len(table.headings)) if (cells := table.text(at)) is not None)
    for cells in islice(texts, LABEL_COLUMNS):
        rows = np.flatnonzero(matches(cells, CLAIM))
        for row in rows.tolist():
            if found := re.match(CLAIM, cells[row].as_py()):
                claims[row] = str(found.lastgroup)
                for below in range(row + 1, table.n_rows):
                    if not (found := FURTHER_CLAIM.fullmatch(cells[below].as_py() or "")):
                        break
                    claims[below] = str(found.lastgroup)
    return dict(sorted(claims.items()))


def _count(rows: Floats) -> Floats:
    return np.asarray(np.isfinite(rows).sum(axis=0), np.float64)


def _deviation(rows: Floats) -> Floats:
    counts = _count(rows)
    return np.asarray(np.nanstd(rows, axis=0) * np.sqrt(counts / np.maximum(counts - 1, 1)))


# A row that is called a total may hold averages.
FORMULAS: dict[str, Callable[[Floats], Floats]] = {
    "sum": lambda rows: np.nanmean(rows, axis=0),
    "mean": lambda rows: np.nanmean(rows, axis=0),
    "median": lambda rows: np.nanmedian(rows, axis=0),
    "deviation": _deviation,
    "error": lambda rows: _deviation(rows) / np.sqrt(_count(rows)),
    "least": lambda rows: np.nanmin(rows, axis=0),
    "most": lambda rows: np.nanmax(rows, axis=0),
    "count": _count,
}


def _sums_up(row: Floats, above: Floats, statistic: str) -> bool:
    """Whether most of a row's numbers are that average, or any is the total that it claims."""
    filled = np.isfinite(row) & np.isfinite(above).any(axis=0)
    if not filled.any():
        return True
    row, above = row[filled], np.where(np.isfinite(above), above, np.nan)[:, filled]
    centre = FORMULAS[statistic](above)
    agrees = np.isclose(row, centre, rtol=0.5 * 10.0 ** (1 - DIGITS), atol=0)
    if len(row) >= DIGITS:  # So many numbers do not all round alike by chance.
        agrees |= any((centre.round(decimals) == row).all() for decimals in (1, 2))
    if statistic == "sum":
        agrees |= np.isclose(row, np.nansum(above, axis=0), rtol=0.01)
    return bool(agrees.mean() > 0.5 or (statistic == "sum" and agrees.any()))
