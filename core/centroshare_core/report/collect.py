"""What the report needs from the rows, gathered before they are deleted.

The result is stored, and later releases must still render it: add keys freely, but change the
meaning of one only with a new `FORMAT_VERSION`. It holds no row's values, and its size is bounded.
Groups and columns are positions in the result's `clusters` and `centroids`.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from centroshare_core.assignment import NO_CLUSTER, Assignment
from centroshare_core.estimators.base import Clusterer
from centroshare_core.kernels.runtime import one_blas_thread
from centroshare_core.knowledge import Knowledge
from centroshare_core.moments import group_means
from centroshare_core.preprocessing.missing import blanked
from centroshare_core.preprocessing.pca import principal_components
from centroshare_core.preprocessing.scaling import column_std, or_one
from centroshare_core.report.render import FORMAT_VERSION, LEAST_ROWS_A_GROUP
from centroshare_core.report.svg import MAP_HEIGHT, MAP_WIDTH
from centroshare_core.solvers.kmeans import renumber
from centroshare_core.solvers.matching import UNMATCHED
from centroshare_core.tables.features import Features
from centroshare_core.utils.sampling import even_sample, sample_indices
from centroshare_core.utils.typing import Flags, Floats, Integers

MOST_GROUPS = 400
MOST_HISTORY = 60
MOST_ROWS = 2000
MOST_CELLS = 1_000_000
MARGIN = 0.07
RIM = 3
MOST_TICKS = 7
MOST_UNMATCHED = 50
LONGEST_NAME = 60
COLUMNS_NAMING_AN_AXIS = 2
MOST_PCA_ROWS = 300
# The centres choose the plane. The rows decide what they leave open, as with two groups.
ROWS_SAY = 0.3
# Up to this many columns, every group lists them all in one order, so that they can be compared.
MOST_SHARED_COLUMNS = 16
MOST_OWN_COLUMNS = 10
FARTHEST_STANDING = 99
MOST_LISTED = 10
MOST_COMPARED = 10_000
# A row's margin is 0 on the border between two groups, and 1 level with its own group's mean.
NARROW_MARGIN = 0.25


def collect_report(
    fitted: Clusterer, rows: Features, sources: Sequence[Knowledge]
) -> dict[str, Any]:
    sample = ReportRows(fitted, rows)
    sizes = np.array([cluster["size"] for cluster in fitted.clusters_])
    groups = np.sort(np.argsort(-sizes, kind="stable")[:MOST_GROUPS])
    contested_share, closest_calls = near_borders(sample)
    to_check = {
        "borderline": borderline_rows(fitted.assignment_),
        "outliers": outlying_rows(fitted, rows),
        "empty": empty_rows(fitted.assignment_),
        "closest": {"rows": closest_calls},
    }
    if rows.lines is not None:
        for listed in (each for kind in to_check.values() for each in kind["rows"]):
            listed["line"] = int(rows.lines[listed["row"]])
    return to_check | {
        "format_version": FORMAT_VERSION,
        "date": datetime.now(UTC).date().isoformat(),
        "percentages": list(rows.percentages),
        "n_rows": len(rows.values),
        "n_sampled": len(sample.points),
        "map": collect_map(fitted, sample, groups, sources),
        "profiles": collect_profiles(fitted, sample, groups),
        "contested_share": contested_share,
        "history": _thinned(fitted.objective_history_),
    }


def _thinned(history: Sequence[float]) -> list[list[float]]:
    """Pairs of iteration and objective, from the first to the last."""
    steps = np.linspace(0, len(history) - 1, min(len(history), MOST_HISTORY)).round().astype(int)
    return [[step, float(history[step])] for step in steps.tolist() if np.isfinite(history[step])]


class ReportRows:
    """Some of the rows, as the model sees them."""

    def __init__(self, fitted: Clusterer, rows: Features) -> None:
        assignment = fitted.assignment_
        self.numbers = some_rows(assignment.values_used > 0, MOST_ROWS, rows.spec.n_features)
        self.points, nearest = points_at(self.numbers, fitted, rows)
        self.labels = assignment.labels[self.numbers]
        # The inliers set the scales: one typing error must not flatten the picture, whether it
        # is flagged or is given a group of its own.
        is_stray = assignment.outliers[self.numbers]
        is_stray |= np.bincount(nearest)[nearest] < LEAST_ROWS_A_GROUP
        self.is_inlier = ~is_stray | is_stray.all()
        self.held = nearest[self.is_inlier]
        """Each inlier's cluster: the nearest, if it was given none."""
        self.inliers = self.points[self.is_inlier]
        self.groups = renumber(self.held)
        # Unlike the model's centres, these owe nothing to the source.
        self.means = group_means(self.inliers, self.groups)


def some_rows(flags: Flags, most: int, n_columns: int) -> Integers:
    """The numbers of flagged rows, in order: fewer of them if they are wide."""
    numbers, most = np.flatnonzero(flags), max(min(most, MOST_CELLS // n_columns), 20)
    return numbers[sample_indices(len(numbers), most, np.random.default_rng(0))]


def points_at(numbers: Integers, fitted: Clusterer, rows: Features) -> tuple[Floats, Integers]:
    """Those rows as the model scales them, and their clusters, whose centres fill any gaps.

    A row that was given no cluster takes the nearest.
    """
    model, values = fitted.model_, rows.values[np.ix_(numbers, fitted.model_.columns)]
    points = model.scaler.transform(blanked(values, model.spec.missing_codes))
    gaps, labels = np.isnan(points), fitted.assignment_.labels[numbers]
    unnamed = labels == NO_CLUSTER
    filled = np.where(gaps[unnamed], model.centres.mean(axis=0), points[unnamed])
    labels[unnamed] = cdist(filled, model.centres, "sqeuclidean").argmin(axis=1)
    return np.where(gaps, model.centres[labels], points), labels


def column_reference(fitted: Clusterer, column: int) -> list[int]:
    """Its place in the result, and its number in the user's table, which names it if unnamed."""
    return [int(column), int(fitted.model_.columns[column]) + 1]


def collect_map(
    fitted: Clusterer, sample: ReportRows, groups: Integers, sources: Sequence[Knowledge]
) -> dict[str, Any]:
    centres, transfer = fitted.model_.centres[groups], fitted.transfer_
    source_centres, ties = centres[:0], []
    if transfer is not None:
        names, matches = sources[transfer.lead].cluster_names, transfer.matches.tolist()
        tied = [(matches[group], group) for group in groups.tolist() if matches[group] >= 0]
        unmatched = sorted(set(range(len(transfer.source_centres))) - set(matches))[:MOST_UNMATCHED]
        source_centres = transfer.source_centres[[match for match, _ in tied] + unmatched]
        ties = [{"group": group} for _, group in tied] + [
            {"group": None, "name": names[match][:LONGEST_NAME]} for match in unmatched
        ]
    landmarks = np.vstack([centres, source_centres])
    # A centre that is only one far row's would otherwise choose the plane and the frame.
    frames = np.concatenate([np.isin(groups, sample.held), np.ones(len(source_centres), bool)])
    frames |= not frames.any()
    directions = best_directions(landmarks[frames], sample.inliers)
    flat = np.einsum("nd,ad->na", np.vstack([landmarks, sample.points]), directions)
    framed = np.concatenate([frames, sample.is_inlier])
    if len(directions) == 1:
        # One column leaves the height free, so it keeps the rows from hiding each other.
        heights = np.random.default_rng(0).triangular(-1, 0, 1, len(flat))
        heights[: len(landmarks)] = 0
        flat = np.column_stack([flat, heights * np.abs(flat[framed]).max()])
    places, pinned = _on_grid(flat, framed)
    marks, dots = places[: len(landmarks)].tolist(), places[len(landmarks) :]
    # Sorted and without repeats, so that no dot can be traced to its row.
    dots = np.unique(np.column_stack([sample.labels, dots]), axis=0)
    return {
        "axes": [_leading_columns(fitted, direction) for direction in directions],
        "centres": [[group, *at] for group, at in zip(groups.tolist(), marks, strict=False)],
        "source": [tie | {"at": at} for tie, at in zip(ties, marks[len(groups) :], strict=True)],
        "dots": dots.tolist(),
        "pinned": pinned,
        "ticks": _ticks(fitted, flat[framed, :1]) if len(directions) == 1 else [],
    }


def _ticks(fitted: Clusterer, framed: Floats) -> list[list[float]]:
    """For a single column: round values in the user's units, each with its place across the map."""
    scaler, ends = fitted.model_.scaler, np.array([framed.min(axis=0), framed.max(axis=0)])
    low, high = scaler.inverse_transform(ends).ravel()
    if not 0 < high - low < np.inf:
        return []
    steps = 10 ** np.floor(np.log10((high - low) / MOST_TICKS)) * np.array([1, 2, 5, 10])
    step = steps[(high - low) / steps <= MOST_TICKS][0]
    values = step * (np.ceil(low / step) + np.arange(MOST_TICKS))
    values = values[values <= high]
    scaled = np.vstack([ends, scaler.transform(values[:, None])])
    places, _ = _on_grid(scaled.repeat(2, axis=1), np.arange(len(scaled)) < len(ends))
    return [[x, _rounded(v) or 0] for x, v in zip(places[2:, 0].tolist(), values, strict=True)]


def _on_grid(flat: Floats, framed: Flags) -> tuple[Integers, bool]:
    """Also says whether any row fell outside the frame, and is pinned to its edge."""
    low, high = flat[framed].min(axis=0), flat[framed].max(axis=0)
    # An axis that holds only rounding errors must not be stretched to fill the map.
    span = np.maximum(high - low, 1e-9 * np.abs(flat[framed]).max() + 1e-150)
    size = np.array([MAP_WIDTH, MAP_HEIGHT])
    places = size * (0.5 + (flat - (low + high) / 2) / span * (1 - 2 * MARGIN) * [1, -1])
    inside = places.clip(RIM, size - RIM)
    return inside.round().astype(np.int64), bool((inside != places).any())


def _leading_columns(fitted: Clusterer, direction: Floats) -> list[dict[str, Any]]:
    loadings = np.abs(direction)
    return [
        {"column": column_reference(fitted, column), "rises": bool(direction[column] > 0)}
        for column in np.argsort(-loadings, kind="stable")[:COLUMNS_NAMING_AN_AXIS].tolist()
        if loadings[column] > loadings.max() / 2
    ]


@one_blas_thread()
def best_directions(centres: Floats, points: Floats) -> Floats:
    """Two principal directions (2×d); or the columns themselves, if there are only one or two."""
    if centres.shape[1] <= 2:
        return np.eye(centres.shape[1])
    cloud = np.vstack([_centred(centres), ROWS_SAY * _centred(even_sample(points, MOST_PCA_ROWS))])
    if len(cloud) < cloud.shape[1]:  # The rows' own products give the plane far sooner.
        cloud = np.linalg.eigh(cloud @ cloud.T)[1][:, -2:].T @ cloud
    axes = principal_components(cloud, 2)
    # An SVD may return either sign, which would mirror the map from one machine to the next.
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    return np.pad(axes, [(0, 2 - len(axes)), (0, 0)])


def _centred(points: Floats) -> Floats:
    """Scaled so that a set's say does not depend on how many points it has."""
    centred: Floats = (points - points.mean(axis=0)) / np.sqrt(len(points))
    return centred


def collect_profiles(
    fitted: Clusterer, sample: ReportRows, groups: Integers
) -> list[dict[str, Any]]:
    """Each line is a column's reference, its standing, its std and the source's value.

    The standing is the centre's distance above the rows' mean, in standard deviations.
    """
    model, transfer = fitted.model_, fitted.transfer_
    mean, std = sample.inliers.mean(axis=0), column_std(sample.inliers)
    standings = (model.centres[groups] - mean) / or_one(std) * (std > 0)
    standings = standings.clip(-FARTHEST_STANDING, FARTHEST_STANDING)
    low, high = model.scaler.inverse_transform(np.array([mean - std / 2, mean + std / 2]))
    sizes = np.array([fitted.clusters_[group]["size"] for group in groups])
    source = None if transfer is None else model.scaler.inverse_transform(transfer.source_centres)
    profiles = []
    for group, own, columns in zip(groups, standings, _telling(standings, sizes), strict=True):
        match = UNMATCHED if transfer is None else transfer.matches[group]
        lines = [
            [
                column_reference(fitted, column),
                round(float(own[column]), 2),
                _rounded(high[column] - low[column], 2),
                None if source is None or match == UNMATCHED else _rounded(source[match, column]),
            ]
            for column in columns.tolist()
        ]
        profiles.append({"group": int(group), "lines": lines})
    return profiles


def _telling(standings: Floats, sizes: Integers) -> Integers:
    """For each group, the columns to list, the most telling first."""
    if standings.shape[1] > MOST_SHARED_COLUMNS:
        return np.argsort(-np.abs(standings), axis=1, kind="stable")[:, :MOST_OWN_COLUMNS]
    between_groups = (np.square(standings) * sizes[:, None]).sum(axis=0)
    return np.broadcast_to(np.argsort(-between_groups, kind="stable"), standings.shape)


def _rounded(value: float, digits: int = 13) -> float | None:
    return float(f"{value:.{digits}g}") if np.isfinite(value) else None


def _counts(flags: Flags, assignment: Assignment) -> dict[str, int]:
    unnamed = assignment.labels[flags] == NO_CLUSTER
    return {"count": len(unnamed), "unnamed": int(unnamed.sum())}


def borderline_rows(assignment: Assignment) -> dict[str, Any]:
    """Those with no name first, and then the closest calls."""
    flags = assignment.borderline & ~(assignment.outliers & (assignment.labels == NO_CLUSTER))
    numbers = some_rows(flags, MOST_COMPARED, len(assignment.cluster_names))
    shares, named = assignment.memberships[numbers], assignment.labels[numbers] != NO_CLUSTER
    labels = np.where(named, assignment.labels[numbers], shares.argmax(axis=1))
    own_cells = np.arange(len(numbers)), labels
    own = shares[own_cells]
    shares[own_cells] = -1
    rivals, rival_shares = shares.argmax(axis=1), shares.max(axis=1)
    listed = [
        {
            "row": int(numbers[at]),
            "named": bool(named[at]),
            "group": int(labels[at]),
            "share": round(float(own[at]), 3),
            "rival": int(rivals[at]),
            "rival_share": round(float(max(rival_shares[at], 0)), 3),
        }
        for at in np.lexsort([-rival_shares / or_one(own), named])[:MOST_LISTED]
    ]
    return _counts(flags, assignment) | {"rows": listed}


def outlying_rows(fitted: Clusterer, rows: Features) -> dict[str, Any]:
    """The farthest first, each with the column that is most to blame, but not its value."""
    assignment = fitted.assignment_
    flags = assignment.outliers & (assignment.values_used > 0)
    numbers = some_rows(flags, MOST_COMPARED, rows.values.shape[1])
    points, nearest = points_at(numbers, fitted, rows)
    offsets = points - fitted.model_.centres[nearest]
    columns = np.abs(offsets).argmax(axis=1)
    listed = [
        {
            "row": int(numbers[at]),
            "named": bool(assignment.labels[numbers[at]] != NO_CLUSTER),
            "group": int(nearest[at]),
            "column": column_reference(fitted, columns[at]),
            "high": bool(offsets[at, columns[at]] > 0),
        }
        for at in np.argsort(-np.square(offsets).sum(axis=1), kind="stable")[:MOST_LISTED]
    ]
    return _counts(flags, assignment) | {"rows": listed}


def empty_rows(assignment: Assignment) -> dict[str, Any]:
    numbers = np.flatnonzero(assignment.values_used == 0)
    return {"count": len(numbers), "rows": [{"row": n} for n in numbers[:MOST_LISTED].tolist()]}


def near_borders(sample: ReportRows) -> tuple[float | None, list[dict[str, Any]]]:
    """The share of rows close to the border with the next group, and the closest of all.

    The simplified silhouette alone would call any cut through one narrow cloud well separated.
    """
    means, own = sample.means, sample.groups
    if len(means) < 2:
        return None, []
    distances = cdist(sample.inliers, means, "sqeuclidean")
    rows = np.arange(len(own))
    inside = distances[rows, own]
    distances[rows, own] = np.inf
    rival = distances.argmin(axis=1)
    apart = np.square(means[own] - means[rival]).sum(axis=1)
    margins = (distances[rows, rival] - inside) / or_one(apart)
    numbers, clusters = sample.numbers[sample.is_inlier], np.empty(len(means), np.int64)
    clusters[own] = sample.held
    closest = [
        {"row": int(numbers[at]), "group": int(sample.held[at]), "rival": int(clusters[rival[at]])}
        for at in np.argsort(margins, kind="stable")[:MOST_LISTED]
    ]
    return round(float((margins <= NARROW_MARGIN).mean()), 3), closest
