"""Columns of words: a source's existing groups, a target's true labels, and categories.

Values that differ only in case or spacing are one group, under their commonest spelling.
Otherwise a label is its text as written: 250.0 is not 250.00, nor 007 the same as 07.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from centroshare_core.columns import NO_CODE, says_no_code
from centroshare_core.errors import InputError
from centroshare_core.tables.cells import MISSING_TEXT, is_number, to_text
from centroshare_core.tables.table import Table
from centroshare_core.utils.typing import Floats, Integers
from centroshare_core.utils.validation import MIN_GROUP_SIZE

UNLABELLED = -1
MOST_CATEGORIES = 100
PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
ABBREVIATION = re.compile("(?!(?:YES|NO|TRUE|FALSE|MALE|FEMALE)$)[A-Z]{2,5}")
SIGNS = re.compile("[-+±/–—]+")


class Labels(NamedTuple):
    """Each row's group, as an index into `names` or UNLABELLED."""

    codes: Integers
    names: list[str]
    """In sorted order."""
    as_typed: "Labels | None" = None
    """With each spelling apart, if any were joined."""
    taken_for_missing: tuple[str, ...] = ()
    """Words such as "na", which were taken to mean that a row has no label."""

    @classmethod
    def of(cls, values: Any, rows: Integers | slice = slice(None)) -> Self:
        """From one value for each row, or else each of `rows`' place among the values.

        Missing and blank values are UNLABELLED.
        """
        codes, found = pd.factorize(values, sort=True)
        spellings = [_spell(value) for value in found.tolist()]
        if all(map(PLAIN_NUMBER.fullmatch, filter(None, spellings))):  # So that 2 is before 10.
            order = np.argsort([float(each or 0) for each in spellings], kind="stable")
            codes, spellings = (
                np.append(order.argsort(), -1)[codes],
                [spellings[at] for at in order],
            )
        codes = codes[rows]
        sizes = np.bincount(codes + 1, minlength=len(found) + 1)[1:].tolist()
        variants: dict[str, Counter[str]] = defaultdict(Counter)
        for spelling, size in zip(spellings, sizes, strict=True):
            variants[label_key(spelling)][spelling] += size
        commonest = {counts.most_common(1)[0][0] for key, counts in variants.items() if key}
        names = [name for name in dict.fromkeys(spellings) if name in commonest]
        typed = cls(codes, spellings)
        return cls(typed.codes_in(names), names, typed if len(names) < len(spellings) else None)

    @property
    def sizes(self) -> Integers:
        return np.bincount(self.codes[self.codes != UNLABELLED], minlength=len(self.names))

    def names_in(self, names: Sequence[str]) -> Integers:
        """Each group's index into other names, or UNLABELLED if it is not among them."""
        index = {label_key(name): code for code, name in enumerate(names)}
        # One missing cell makes a program write a column of whole numbers as 1.0 and 2.0.
        wholes = Counter(map(_as_whole, index))
        alike = {_as_whole(key): code for key, code in index.items() if wholes[_as_whole(key)] == 1}
        keys = map(label_key, self.names)
        codes = [index.get(key, alike.get(_as_whole(key), UNLABELLED)) for key in keys]
        return np.array(codes, dtype=np.int64)

    def codes_in(self, names: Sequence[str]) -> Integers:
        """The same for each row."""
        renumbered: Integers = np.append(self.names_in(names), UNLABELLED)[self.codes]
        return renumbered

    def anonymised(self, keep: Sequence[str]) -> "Labels":
        """With a number in place of each name that is not among those to `keep`."""
        is_known = self.names_in(keep) != UNLABELLED
        return Labels(
            self.codes, [n if is_known[at] else f"#{at}" for at, n in enumerate(self.names)]
        )

    def tolist(self) -> list[str | None]:
        return [None if code == UNLABELLED else self.names[code] for code in self.codes]


def label_key(value: object) -> str:
    """A label without its case and extra spacing. Labels with the same key are one group."""
    return " ".join(unicodedata.normalize("NFKC", _spell(value)).casefold().split())


def group_key(name: str) -> str:
    """A group's name without its separators too, as two sites may spell it: NK_bright, NK-bright.

    The dashes of CD4- and CD4-CD8+ are signs, and stay. So does the point of 2.5.
    """
    return re.sub(r"(?<=[^\W\d_])[-_. ]+(?=[^\W_])|(?<=\d)[_ ]+(?=[^\W\d_])", "", label_key(name))


def _spell(value: object) -> str:
    # One missing label turns a column of whole numbers into floats.
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if is_whole else value).strip()  # type: ignore[call-overload]


def _as_whole(key: str) -> str:
    return re.sub(r"^(-?[0-9]+)\.0+$", r"\1", key)


def read_labels(
    table: Table, position: int, missing_codes: Sequence[float | str], known: Sequence[str] = ()
) -> Labels:
    """The labels in one of the table's columns. Those that are `known` never mean "missing"."""
    cells = table.cells(position)
    if not (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
        cells = pc.if_else(cells, "True", "False") if pa.types.is_boolean(cells.type) else cells
        cells = to_text(cells)
    encoded = cells.combine_chunks().dictionary_encode()
    values, words = encoded.dictionary.to_pylist(), table.value_labels.get(position, {})
    names = [unicodedata.normalize("NFC", _spell(words.get(value) or value)) for value in values]

    absent = {"", *(_as_whole(label_key(code)) for code in missing_codes)} - {NO_CODE}
    guessed: set[str] = set()
    if not (table.notation.row_by_row or says_no_code(missing_codes)):
        spelt = [name for name in names if label_key(name) not in absent - {""}]
        guessed = _meaning_missing(spelt, table.lines is not None) - {*map(label_key, known)}
    is_absent = [
        value != value or not absent.isdisjoint(map(_as_whole, map(label_key, (value, name))))
        for value, name in zip(values, names, strict=True)
    ]
    kept = [
        None if gone or label_key(name) in guessed else name
        for name, gone in zip(names, is_absent, strict=True)
    ]
    rows = encoded.indices.fill_null(-1).to_numpy()
    labels = Labels.of(np.array([*kept, None], dtype=object), rows)
    return labels._replace(taken_for_missing=tuple(sorted(guessed)))


def _meaning_missing(names: Sequence[str], is_written: bool) -> set[str]:
    """Which words, such as NA and -, stand for no label. Beside EU, or beside +, they are labels.

    Only text and sheets need such words. Any other format can say that a cell is missing.
    """
    words = {name for name in names if name and label_key(name) in MISSING_TEXT}
    others = [name for name in names if name and name not in words]
    if not is_written:
        return set()
    # One other group would be no grouping at all.
    is_the_other_group = len(others) == 1 and not is_number(others[0])
    if is_the_other_group or (others and all(map(ABBREVIATION.fullmatch, others))):
        words.discard("NA")
    if any(map(SIGNS.fullmatch, others)):
        words = {name for name in words if not SIGNS.fullmatch(name)}
    return set(map(label_key, words))


def as_labels(given: Any, table: Table, field: str) -> Labels:
    """Labels that were passed beside the table. They go with its rows by position."""
    if isinstance(given, pd.Series) and isinstance(table.original, pd.DataFrame):
        theirs, ours = given.index, table.original.index
        if not theirs.equals(ours) and len(theirs) == len(ours) and set(theirs) == set(ours):
            raise InputError(
                field,
                "has the frame's index in another order. Pass labels.loc[frame.index] to pair "
                "them by index, or labels.to_numpy() to pair them by position.",
            )
    values = np.asarray(given, dtype=object)
    if values.shape == (table.n_rows,):
        with suppress(TypeError):  # A label that is itself a list.
            return Labels.of(values)
    raise InputError(field, f"must be a flat list with one label for each of {table.n_rows} rows.")


def true_groups(given: Any, column: Labels | None, table: Table) -> Labels | None:
    """Each row's true group: from labels that were passed, or else from the `truth` column."""
    if given is not None and column is not None:
        raise InputError("truth", "cannot go with a list of true labels. Give one of the two.")
    labels = column if given is None else as_labels(given, table, "true_labels")
    if labels is not None and not labels.names:
        raise InputError("true_labels", "has no labels: every one is missing.")
    return labels


def common_categories(labels: Labels, column: str) -> tuple[str, ...]:
    """The values that enough rows share."""
    sized = zip(labels.names, labels.sizes, strict=True)
    kept = [name for name, size in sized if size >= MIN_GROUP_SIZE]
    if len(kept) > MOST_CATEGORIES:
        raise InputError(
            "categorical",
            f"column {column!r} has more than {MOST_CATEGORIES} categories. "
            "Merge them into fewer, or leave the column out.",
        )
    return tuple(sorted(kept, key=label_key))


def one_hot(labels: Labels, categories: Sequence[str]) -> Floats:
    """N×len(categories): all zeros for another value, all NaN for a missing one."""
    encoded = np.equal.outer(labels.codes_in(categories), range(len(categories))).astype(np.float64)
    encoded[labels.codes == UNLABELLED] = np.nan
    return encoded
