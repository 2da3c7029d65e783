"""The algorithms' parameters: their meaning, their allowed values, and defaults that they share.

No fixed m or β suits all data: with m = 2, or too large a β, the centres of wide data merge at its
mean. The defaults make memberships near a border fall off as a Gaussian mixture's posteriors do.
"""

import numpy as np

from centroshare_core.kernels.sweep import Rule, Sums, sweep
from centroshare_core.preprocessing.scaling import FIRST_ROWS
from centroshare_core.utils.typing import Floats
from centroshare_core.utils.validation import Choice, Number

# Rows that all sit on centres leave no variance, but β and τ must be positive.
LEAST_VARIANCE = 1e-12

PARAMETERS: dict[str, Number | Choice] = {
    "beta": Number("Softens memberships; a squared distance in scaled units.", 0),
    "gamma": Number("How strongly each centre is pulled to its source centre.", 0),
    "eta": Number("Weight of the target's own memberships against the source's, Ũ.", 0, 1),
    "rule": Choice("The membership rule for Ũ.", ("fcm", "mec")),
    "rule_beta": Number("β of the MEC rule for Ũ.", 0, above_lowest=True),
    "tau": Number("Softens memberships; a squared distance in scaled units.", 0, above_lowest=True),
    "m": Number("The fuzzifier: near 1 is crisp, larger is softer.", 1, 100, above_lowest=True),
    "lam": Number("λ, the weight of the source against the rows; at most 1 in (DE-)TRC.", 0),
    "theta": Number("A row may belong to each centre within θ times its nearest distance.", 1),
    "w": Number("Weight of a cluster's certain rows against its boundary rows.", 0, 1),
    "n_neighbors": Number("Size of a row's neighbourhood, itself included.", 1, 1000, whole=True),
    "population": Number("Candidate solutions in each generation.", 4, 1000, whole=True),
    "generations": Number("The most generations to evolve.", 1, 100_000, whole=True),
    "f": Number("F, the size of a mutation.", 0, 2, above_lowest=True),
    "cr": Number("CR, the chance that a gene comes from the mutant.", 0, 1),
    "metric": Choice("How nearness is measured.", ("euclidean", "pearson", "spearman")),
    "max_iter": Number("The most updates of the centres.", 0, 1_000_000, whole=True),
    "tol": Number("Relative change at which to stop; 0 runs every iteration.", 0),
}

SCALING = Choice("Whether distances are measured in units of spread.", ("auto", "none"))


def default_fuzzifier(rows: Floats) -> float:
    """m of FCM, PCM and E-TFCM."""
    return min(2.0, 1 + 2 / n_varying(rows))


def default_entropy_weight(rows: Floats, centres: Floats) -> float:
    """β of MEC."""
    return 2 * _within_variance(rows, sweep(rows, centres, Rule()))


def default_diversity_weight(rows: Floats, hard: Sums) -> float:
    """β of QWGSD-FC and KT-CM. Squared memberships are soft already, so it is kept small."""
    return 0.1 * _within_variance(rows, hard)


def n_varying(rows: Floats) -> int:
    """The number of columns that are not constant, and at least 1."""
    # The first rows nearly always tell.
    unsure = (rows[:FIRST_ROWS] == rows[0]).all(axis=0)
    n_constant = np.count_nonzero((rows[:, unsure] == rows[0, unsure]).all(axis=0))
    return max(1, rows.shape[1] - int(n_constant))


def _within_variance(rows: Floats, hard: Sums) -> float:
    """The variance of one feature around the nearest centre, from the sums under that rule."""
    return max(hard.cost / len(rows) / n_varying(rows), LEAST_VARIANCE)
