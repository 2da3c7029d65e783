"""The groups that the user knows for some rows: how they are read, and what they change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import count

import numpy as np

from centroshare_core.assignment import NO_CLUSTER
from centroshare_core.errors import InputError
from centroshare_core.estimators.base import Problem, Solution
from centroshare_core.estimators.transfer import Transfer
from centroshare_core.mixture.checked import Lesson, learn
from centroshare_core.mixture.fitted import FittedMixture
from centroshare_core.mixture.view import View
from centroshare_core.moments import weighted_means
from centroshare_core.solvers.matching import UNMATCHED
from centroshare_core.tables.labels import UNLABELLED, Labels, label_key
from centroshare_core.utils.typing import Flags, Floats, Integers
from centroshare_core.utils.wording import counted, list_lines
from centroshare_schemas.notes import Note

MOST_NAMES = 100


def check_answers(
    known: Labels, names: Sequence[str], lines: Integers | None, field: str = "known"
) -> None:
    """Refuse a name that is more likely a slip than a group which the source lacks."""
    if len(known.names) > max(MOST_NAMES, len(names)):
        raise InputError(field, f"has over {MOST_NAMES} different names. Give each row's group.")
    for code in np.flatnonzero(known.names_in(names) == UNLABELLED).tolist():
        if meant := next((name for name in names if _is_slip(known.names[code], name)), None):
            place = _places(np.flatnonzero(known.codes == code)[:1], lines)
            raise InputError(
                field,
                f"the name at {place} is not one of the source's, but is close to {meant!r}. "
                "Spell it so or, if it is another group, give it a name that is less alike.",
            )


def _is_slip(given: str, name: str) -> bool:
    """Numbers, signs and single letters tell groups apart, as in CD4+. Spelling does not."""
    if len({re.sub(r"(?<=[^\W\d])[-_. ](?=\w)", "", label_key(it)) for it in (given, name)}) == 1:
        return True
    ours, theirs = (re.findall(r"[^\W\d_]+|\S", label_key(each)) for each in (given, name))
    return len(ours) == len(theirs) and all(
        word == other or (len(other) > 4 and bool(get_close_matches(word, [other], cutoff=0.8)))
        for word, other in zip(ours, theirs, strict=True)
    )


def with_answers(
    solution: Solution,
    view: View,
    sampled: Integers,
    problem: Problem,
    is_related: bool,
    alike: Flags,
) -> Solution:
    """The solution once it has learnt from `problem.known`.

    `sampled` are the view's rows, and `alike` the pairs of clusters that no column tells apart.
    """
    known, mixture, transfer = problem.known, solution.predictor, solution.transfer
    assert known is not None
    assert isinstance(mixture, FittedMixture)
    centres, points = solution.descent.centres, view.model_points
    tied = [] if transfer is None else transfer.matches[transfer.matches != UNMATCHED].tolist()
    names = [problem.sources[transfer.lead].cluster_names[at] for at in tied] if transfer else []
    is_new = known.names_in(names) == UNLABELLED
    names += [name for name, new in zip(known.names, is_new, strict=True) if new]
    answers, before = known.codes_in(names), mixture.predict(points, centres).labels
    held = answers[sampled] != UNLABELLED

    becomes = _groups_of(range(len(tied), len(centres)), before, answers[sampled], len(names))
    n_groups = max(len(names), becomes.max() + 1)
    is_named = np.arange(n_groups) < len(names)
    lesson = learn(view, mixture, centres, answers[sampled], becomes, is_named, is_related)
    counts = np.bincount(answers[answers != UNLABELLED], minlength=n_groups)
    has_one_name = n_groups == 1 and transfer is None
    learnt = lesson.mixture.confusing(_confusion(counts, alike, has_one_name))
    means = _centres(lesson, points, answers[sampled], centres, becomes)

    had = np.where(is_related & (before < len(tied)), before, NO_CLUSTER)
    now = learnt.predict(points, means).labels
    changed = (np.where(now < len(names), now, NO_CLUSTER) != had)[~held]
    is_settled = (before[held] == NO_CLUSTER).any()  # Some answer is for a row in dispute.
    notes = [note for note in solution.notes if not (is_settled and note.code == "rival_readings")]
    notes.append(_progress(int(counts.sum()), changed, len(sampled), problem))
    if transfer is not None:
        notes += _on_the_source(lesson, is_related)
        transfer = _widened(transfer, tied, n_groups, lesson.trust)
    if lesson.contradicts.any():
        notes.append(_contradiction(np.sort(sampled[lesson.contradicts]), problem.features.lines))
    if has_one_name:
        message = "The rows are one cloud and the known ones have one name, so all are given it."
        notes.append(Note("one_name", f"{message} Add known rows of any other group.", "doubt"))
    return replace(
        solution,
        descent=solution.descent._replace(centres=means),
        predictor=learnt,
        transfer=transfer,
        notes=notes,
        outlier_distance=learnt.refitted.far,
        names=names,
        held=answers,
    )


def _groups_of(unnamed: range, labels: Integers, answers: Integers, n_names: int) -> Integers:
    """Each cluster's group. An `unnamed` one takes the name that most of its known rows have."""
    becomes, further = np.arange(unnamed.stop), count(n_names)
    for cluster in unnamed:
        own = answers[(labels == cluster) & (answers != UNLABELLED)]
        becomes[cluster] = np.bincount(own).argmax() if len(own) else next(further)
    return becomes


def _confusion(counts: Integers, alike: Flags, has_one_name: bool) -> Floats:
    """By the rule of succession, from each group's count of answers.

    A row whose values do not decide is like n answers with a chance of (n + 1) / (n + 2). That
    holds between groups that are alike, and if only one has a name.
    """
    successors = counts[:, None] + 1
    sharing = np.eye(len(counts)) + np.pad(alike, (0, len(counts) - len(alike))) / successors
    return np.asarray(sharing / (sharing.sum(axis=1, keepdims=True) + has_one_name / successors))


def _centres(
    lesson: Lesson, points: Floats, answers: Integers, before: Floats, becomes: Integers
) -> Floats:
    """The mean of each group's rows. A group with none stays where the mixture had it."""
    sure, held = np.eye(lesson.memberships.shape[1]), answers != UNLABELLED
    memberships = np.where(held[:, None], sure[answers], lesson.memberships)
    fallback = np.tile(before.mean(axis=0), (len(sure), 1))
    fallback[becomes[::-1]] = before[::-1]
    return weighted_means(np.vstack([points, fallback]), np.vstack([memberships, sure / 100]))


def _widened(transfer: Transfer, tied: Sequence[int], n_groups: int, trust: float) -> Transfer:
    more = n_groups - len(tied)
    matches = np.append(tied, np.full(more, UNMATCHED)).astype(np.int64)
    weights = np.pad(transfer.weights[: len(tied)] * trust, (0, more))
    return replace(transfer, matches=matches, weights=weights)


def _progress(n_known: int, changed: Flags, n_sampled: int, problem: Problem) -> Note:
    """`changed` is for the sampled rows that are not known."""
    n_others = len(problem.features.values) - n_known
    n_changed = round(changed.sum() * n_others / max(len(changed), 1))
    about = "" if n_sampled >= problem.n_rows else "about "
    message = f"Learnt from {counted(n_known, 'known row')}. That changed the name of {about}"
    return Note("learnt", f"{message}{counted(n_changed, 'other row')}.")


def _on_the_source(lesson: Lesson, is_related: bool) -> Iterator[Note]:
    if not is_related:
        yield Note("source_rescued", "Without the known rows, the knowledge was set aside.")
    if lesson.trust < 0.5:
        message = "The known rows speak against the source, so the names follow them more than it."
        yield Note("source_overruled", message)


def _contradiction(rows: Integers, lines: Integers | None) -> Note:
    message = (
        f"The known group at {_places(rows, lines)} contradicts the other rows. "
        "Such a row keeps its name, but little was learnt from it. Check it again."
    )
    concerned = () if lines is None else tuple(lines[rows].tolist())
    return Note("contradicting_answers", message, lines=concerned)


def _places(rows: Integers, lines: Integers | None) -> str:
    return list_lines(rows + 1, "row") if lines is None else list_lines(lines[rows])
