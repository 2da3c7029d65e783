"""The default estimator: from a table to a fitted mixture, and from that to names for the rows."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from centroshare_core.assignment import NO_CLUSTER
from centroshare_core.columns import FeatureSpec, align
from centroshare_core.errors import InputError
from centroshare_core.estimators.answers import check_answers, with_answers
from centroshare_core.estimators.base import Clusterer, Problem, Solution, estimator
from centroshare_core.estimators.transfer import Transfer
from centroshare_core.inference.checks import ErrorRate, draw_named, names_given
from centroshare_core.kernels.runtime import one_blas_thread
from centroshare_core.knowledge import Knowledge
from centroshare_core.mixture.alone import fit_alone, fit_own_groups
from centroshare_core.mixture.calibration import calibrate, uncalibrated
from centroshare_core.mixture.candidate import Candidate
from centroshare_core.mixture.checked import CheckedMixture, most_telling
from centroshare_core.mixture.em import Mixture, Shift
from centroshare_core.mixture.fitted import FittedMixture
from centroshare_core.mixture.placement import Placement, place
from centroshare_core.mixture.readings import Fit, start
from centroshare_core.mixture.view import View
from centroshare_core.prediction.model import Model
from centroshare_core.preprocessing.units import Comparison
from centroshare_core.priors import MOST_GROUPS, MOST_NEW_GROUPS, ROWS_PER_GROUP, SAMPLE_ROWS
from centroshare_core.solvers.alternating import Descent
from centroshare_core.solvers.matching import UNMATCHED
from centroshare_core.tables.features import Features
from centroshare_core.tables.labels import UNLABELLED, Labels
from centroshare_core.utils.sampling import canonical_sample
from centroshare_core.utils.typing import Flags, Floats, Integers
from centroshare_core.utils.validation import N_CLUSTERS, Number, Seed, as_generator
from centroshare_core.utils.wording import in_words
from centroshare_schemas.notes import Note

if TYPE_CHECKING:
    from centroshare_core.consortium.merging import Merge

N_ROWS = Number("How many rows to give.", 0, whole=True)
ADAPTATIONS = (
    "",
    ", allowing for this site's offset",
    ", allowing for this site's offset and scale",
)


@estimator
class TransferClustering(Clusterer):
    """Gives rows the source's names where they are likely to be right, and otherwise none.

    Fits a Student-t mixture whose means are the source's centroids, after a shift of the whole
    site and a drift of each group. It averages over rival readings of the site: how it is shifted,
    whether a column is faulty, and whether there is a group that the source lacks. A source that
    predicts the rows no better than an unrelated table would is set aside, and the rows are
    clustered alone. The same rows give the same answer, in any order.

    A row has the label -1 if it is in none of the groups (`outliers_`), or if no name is likelier
    than not or the readings disagree on it (`borderline_`).

    Parameters
    ----------
    knowledge : Knowledge, list of Knowledge or None
        Several sources are merged, as by `merge_knowledge`.
    n_clusters : int, optional
        The most clusters to give. The default is the source's, and any new ones that the rows
        support. With no source, it is 1 for one cloud, and else the count with the best evidence.
    scaling : {"auto", "none"}, default="auto"
        "none" starts from raw distances, and applies no transform.
    random_state : int, Generator, RandomState or None
        Taken as by the other estimators. Nothing here is random.

    Attributes
    ----------
    {common attributes}

    Examples
    --------
    >>> from centroshare import Knowledge, TransferClustering
    >>> knowledge = Knowledge([[0, 0], [9, 9]], scale=[4.6, 4.6], cluster_names=["low", "high"])
    >>> model = TransferClustering(knowledge).fit([[8, 9], [0, 1], [1, 0], [9, 10]])
    >>> model.labels_
    array([1, 0, 0, 1])
    >>> model.predict([[1, 1], [30, -20]])  # The second row is in neither group.
    array([ 0, -1])
    """

    algorithm = "auto"

    knowledge: Knowledge | Sequence[Knowledge] | None = None
    n_clusters: int | None = None
    _: KW_ONLY
    scaling: str = "auto"
    random_state: Seed = None

    def most_passes(self) -> float:
        return 10

    def _align(
        self, features: Features, source_names: Sequence[str]
    ) -> tuple[Sequence[Knowledge], Sequence["Merge"]]:
        """Sources that fit each other are merged. The rows then choose among the merges."""
        if len(sources := self._sources()) < 2:
            return super()._align(features, source_names)
        from centroshare_core.consortium.merging import merge_families
        from centroshare_core.consortium.sites import on_features

        merges = merge_families(sources, source_names)
        return [on_features(each.knowledge, features) for each in merges], merges

    def _remark(self, comparisons: Sequence[Comparison]) -> list[Note]:
        """Of several sources, only the one that is used is remarked on."""
        return _remarks(comparisons[0]) if len(comparisons) == 1 else []

    def _choose_n_clusters(self, n_rows: int, sources: Sequence[Knowledge]) -> int:
        """The most that there can be. The source's groups need no rows: they may be absent."""
        most = max((source.n_clusters for source in sources), default=0)
        if self.n_clusters is None:
            return most + MOST_NEW_GROUPS if most else min(MOST_GROUPS, n_rows)
        asked = int(N_CLUSTERS.check("n_clusters", self.n_clusters))
        if most and asked <= most + n_rows:
            return asked
        return super()._choose_n_clusters(n_rows, sources)

    @one_blas_thread()
    def _solve(self, problem: Problem) -> Solution:
        sampled, is_raw, candidates = _draw_rows(problem), problem.scaling == "none", {}
        rows, known = problem.features.values[sampled], problem.known
        for at, found in enumerate(problem.comparisons):
            if found.is_comparable:
                tried = Candidate.of(View.of(rows, found.source, found, is_raw), problem.n_clusters)
                # Known rows that have a source's names give it a second hearing.
                is_cited = known and (known.names_in(found.source.cluster_names) >= 0).any()
                if tried.is_useful or is_cited:
                    candidates[at] = tried
            problem.progress((at + 1) / (len(problem.sources) + 1))
        if candidates:
            # The merge of the most sources, which is what `merge_knowledge` gives.
            sizes = [len(each.members) for each in problem.merges] or [1]
            scores = {at: each.relatedness.score for at, each in candidates.items()}
            lead = max(scores, key=lambda at: (candidates[at].is_useful, sizes[at], scores[at]))
            view, is_related = candidates[lead].view, candidates[lead].is_useful
            solution, alike = self._with_source(problem, candidates[lead], lead)
        else:
            view, n_clusters, is_related = View.alone(rows, is_raw), problem.n_clusters, True
            if self.n_clusters is None:
                fit = fit_own_groups(view.sample, least=len(known.names) if known else 1)
            else:
                fit = fit_alone(view.sample, view.sample.hierarchy.cut(n_clusters))
            fit, history, at_rest = fit.settled()
            solution = _solution(view, place(view, fit), history, at_rest)
            alike = np.zeros((0, 0), dtype=bool)
        is_known = (
            np.zeros(len(problem.features.values), bool) if known is None else known.codes >= 0
        )
        self._checks = Checks(sampled, view.model_points, is_known)
        if known is None:
            return solution
        return with_answers(solution, view, sampled, problem, is_related, alike)

    def _with_source(
        self, problem: Problem, chosen: Candidate, lead: int
    ) -> tuple[Solution, Flags]:
        """Also gives the pairs of clusters that the columns do not tell apart."""
        found, spec, view = problem.comparisons[lead], problem.features.spec, chosen.view
        whole = problem.merges[lead].knowledge if problem.merges else self._sources()[lead]
        places = align(spec, whole) if whole.features and spec.names else problem.columns
        alike = chosen.confounded(whole, places[found.order[view.columns]])
        fit, history, at_rest = chosen.few.settled()
        placed = chosen.placed(fit, found.source, alike)
        n_new = len(placed.centres) - len(chosen.groups)
        transfer = Transfer(
            np.append(chosen.groups, np.full(n_new, UNMATCHED)),
            placed.source_weights,
            view.model_scaler.transform(found.source.centroids),
            adaptation=ADAPTATIONS[placed.shift],
        )
        notes = _remarks(found) if len(problem.comparisons) > 1 else []
        notes += chosen.doubts(spec, whole.cluster_names, alike)
        sources = [each.source for each in problem.comparisons]
        solution = _solution(view, placed, history, at_rest)
        solution = replace(solution, transfer=transfer, sources=sources, notes=notes)
        return _credited(solution, problem.merges, lead) if problem.merges else solution, alike

    def to_check(self, n: int = 20) -> Integers:
        """The positions of the n fitted rows whose true groups would help most, the best first.

        None of them is known already. Look them up, and fit again with `known`.
        """
        checks, model, n = self._checks, self.model_, int(N_ROWS.check("n", n))
        assert isinstance(model.predictor, FittedMixture | CheckedMixture)
        known = checks.is_known[checks.sampled]
        rows = checks.sampled[most_telling(model.predictor, checks.points, model.centres, known, n)]
        if len(rows) < n:  # Beyond the sample, the least sure come first.
            rest = self.memberships_.max(axis=1).argsort(kind="stable")
            is_open = ~checks.is_known & (self.assignment_.values_used > 0)
            rows = np.append(rows, rest[is_open[rest] & ~np.isin(rest, rows)])[:n]
        checks.chosen.update(rows.tolist())
        return rows

    def spot_check(self, n: int = 40, random_state: Seed = None) -> Integers:
        """The positions of n named rows that are not known, drawn at random, for `error_rate`."""
        n, rng = int(N_ROWS.check("n", n)), as_generator(random_state)
        rows = draw_named(self._names_given(), ~self._checks.is_known, n, rng)
        self._checks.drawn.update(rows.tolist())
        return rows

    def error_rate(self, positions: Any, names: Any) -> ErrorRate:
        """The share of the named rows that are wrong, from the true `names` of a `spot_check`.

        A row does not count if it was learnt from or chosen by `to_check`, or if its name is None.
        Any other row is taken to have been drawn at random.
        """
        checks, given, rows = self._checks, self._names_given(), np.asarray(positions)
        truth = Labels.of(np.asarray(names, dtype=object).ravel())
        if rows.shape != truth.codes.shape or not np.isin(rows, np.arange(len(given))).all():
            raise InputError("positions", "must be fitted rows, from 0, with one name for each.")
        check_answers(truth, self.cluster_names_, None, "names")
        rows, first = np.unique(rows.astype(np.int64), return_index=True)
        counts = ~checks.is_known[rows] & ~np.isin(rows, list(checks.chosen - checks.drawn))
        counts &= (given[rows] != NO_CLUSTER) & (truth.codes[first] != UNLABELLED)
        if not counts.any():
            raise InputError(
                "positions", "has no named row that was drawn at random. See spot_check."
            )
        return ErrorRate.of((truth.codes_in(self.cluster_names_)[first] != given[rows])[counts])

    def _names_given(self) -> Integers:
        return names_given(self.labels_, self.clusters_, self._checks.is_known)

    def _known(
        self, given: Labels | None, rows: Features, sources: Sequence[Knowledge]
    ) -> Labels | None:
        if given is None:
            return None
        has_values = np.asarray(~np.isnan(rows.values).all(axis=1))
        if not has_values[given.codes != UNLABELLED].any():
            return None
        known = Labels.of(
            np.array([*given.names, None], object)[np.where(has_values, given.codes, -1)]
        )
        check_answers(
            known, [name for source in sources for name in source.cluster_names], rows.lines
        )
        return known


@dataclass(frozen=True)
class Checks:
    """What a fitted estimator keeps for choosing rows to check, and for counting them."""

    sampled: Integers
    points: Floats
    is_known: Flags
    chosen: set[int] = field(default_factory=set)
    drawn: set[int] = field(default_factory=set)


def _draw_rows(problem: Problem) -> Integers:
    """The rows that are fitted: a sample, with known rows of every group, and no column empty."""
    values, usable = problem.features.values, problem.usable
    size = int(np.clip(ROWS_PER_GROUP * problem.n_clusters, SAMPLE_ROWS, 3 * SAMPLE_ROWS))

    def among(flags: Flags, most: int) -> Integers:
        return np.flatnonzero(flags)[canonical_sample(values[flags], most)]

    rows = [
        problem.features.sample(size) if usable is None or usable.all() else among(usable, size)
    ]
    rows.append(np.nanargmax(values[:, np.isnan(values[rows[0]]).all(axis=0)], axis=0))
    if known := problem.known:
        most = max(size // len(known.names), 1)
        rows += [among(known.codes == code, most) for code in range(len(known.names))]
    return np.asarray(pd.unique(np.concatenate(rows)))


def _remarks(found: Comparison) -> list[Note]:
    if not found.is_comparable:
        return found.mismatches()
    return [
        *(replace(note, severity="info") for note in found.shift(" Allowed for that.")),
        *found.swaps(" Used them so."),
        *found.conversions(" Converted the knowledge to match."),
        *found.unexplained(" Did not rely on the source's values there."),
    ]


def _credited(solution: Solution, merges: Sequence["Merge"], lead: int) -> Solution:
    """With the sources behind the merge that was used, and a note on any others."""
    assert solution.transfer is not None
    used, n_sources = merges[lead], sum(len(each.members) for each in merges)
    weights = [(at in used.members) / len(used.members) for at in range(n_sources)]
    names = [member.name for member in used.members.values()]
    transfer = replace(solution.transfer, source_weights=weights, lead=lead, source_names=names)
    left_out = [
        Note(
            "source_left_out",
            f"Left out {member.name}: its groups do not fit those of {in_words(names)}.",
        )
        for each in merges
        if each is not used
        for member in each.members.values()
    ]
    return replace(solution, transfer=transfer, notes=[*left_out, *used.notes, *solution.notes])


def _solution(view: View, placed: Placement, history: list[float], converged: bool) -> Solution:
    descent = Descent(placed.centres, [-each for each in history], len(history) - 1, converged)
    far = placed.mixture.far
    return Solution(descent, placed.mixture, scaler=view.model_scaler, outlier_distance=far)


@one_blas_thread()
def model_of(knowledge: Knowledge) -> Model:
    """A model that names rows from the knowledge alone. It allows for no shift of their site.

    Parameters
    ----------
    knowledge : Knowledge

    Returns
    -------
    Model

    Examples
    --------
    >>> from centroshare import Knowledge, model_of
    >>> knowledge = Knowledge([[0, 0], [9, 9]], scale=[4.6, 4.6], cluster_names=["low", "high"])
    >>> model_of(knowledge).assign([[8, 9]]).labels
    array([1])
    """
    view = View.of(knowledge.centroids, knowledge, None, is_raw=False)
    sample, prior, width = view.sample, view.prior, knowledge.n_features
    unfitted = Mixture.of(sample, prior, [start(sample, prior, Shift.NONE)])
    mixture = uncalibrated(view, Fit(sample, prior, unfitted, np.ones(1)), ~prior.free)
    mixture = calibrate(mixture, sample)
    scaler = view.model_scaler
    return Model(
        knowledge.cluster_names,
        FeatureSpec.of(knowledge),
        width,
        np.arange(width),
        [knowledge],
        scaler,
        scaler.transform(knowledge.centroids),
        mixture,
        mixture.far,
    )
