"""Distances from rows that lack some cells, which are integrated out.

A missing cell is noise along its column's direction. By Woodbury's identity, k of them cost one k×k
factorisation, so rows are handled together by how many they lack, whichever those are.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from centroshare_core.moments import members
from centroshare_core.priors import BOUNDLESS
from centroshare_core.utils.typing import Flags, Floats, Integers


class Gaps(NamedTuple):
    """Rows that lack equally many cells."""

    rows: Integers
    directions: Floats
    """n×k×r: of the missing cells, on the axes, and one standard deviation long."""


class Unseen(NamedTuple):
    """For such rows, under each of H whitenings."""

    rows: Integers
    basis: Floats
    """H×n×k×r: it spans the directions in which the rows say nothing."""
    residuals: Floats
    """H×n×k×J: from each mean, in that basis."""
    log_determinant: Floats
    """H×n: what the noise adds to that of Σ."""


def find_gaps(missing: Flags, axes: Floats, variance: Floats | float = BOUNDLESS) -> list[Gaps]:
    axes, gaps = np.sqrt(variance) * axes, []
    for fewer, rows in members(missing.sum(axis=1) - 1):
        count = fewer + 1
        columns = np.flatnonzero(missing[rows]).reshape(-1, count) % len(axes)
        directions = axes.take(columns, axis=0)
        if count > axes.shape[1]:  # Then r directions say as much.
            directions = np.asarray(np.linalg.qr(directions, mode="r"))
        gaps.append(Gaps(rows, directions))
    return gaps


def squared_distances(
    rows: Floats, means: Floats, whitening: Floats, gaps: Sequence[Gaps]
) -> tuple[Floats, Floats | float, list[Unseen]]:
    """H×J×N, from N×r rows to H×J×r means; and the number of axes on which each row is seen."""
    (n_rows, n_axes), n_readings, means = rows.shape, len(means), means @ whitening
    # |m|² - 2 m·x + |x|² as one product, since passes over the result are most of a fit's time.
    ours = np.empty((n_readings, n_axes + 2, n_rows))
    white = np.matmul(whitening.mT, rows.T, out=ours[:, 2:])
    ours[:, 0], ours[:, 1] = 1, np.einsum("hrn,hrn->hn", white, white)
    lengths = np.square(means).sum(axis=2, keepdims=True)
    distances = np.concatenate([lengths, np.ones_like(lengths), -2 * means], axis=2) @ ours
    # Rounding may leave a distance of 0 just under it.
    if not gaps:
        return np.abs(distances, out=distances), n_axes, []
    n_seen, unseen = np.full((n_readings, 1, n_rows), float(n_axes)), []
    for at, directions in gaps:
        # With the rows last, so that NumPy's loops run along them.
        basis = whitening.mT[:, None] @ np.ascontiguousarray(directions.transpose(1, 2, 0))
        log_determinant = _orthonormalise(basis)
        residuals = -means[:, None] @ basis
        residuals += np.einsum("hkrn,hrn->hkn", basis, white.take(at, axis=2))[:, :, None]
        distances[:, :, at] -= np.einsum("hkjn,hkjn->hjn", residuals, residuals)
        n_seen[:, 0, at] -= np.einsum("hkrn,hkrn->hn", basis, basis)
        basis, residuals = basis.transpose(0, 3, 1, 2), residuals.transpose(0, 3, 1, 2)
        unseen.append(Unseen(at, basis, residuals, log_determinant))
    return np.abs(distances, out=distances), n_seen, unseen


def _orthonormalise(noise: Floats) -> Floats:
    """Turn U (H×k×r×n) into L⁻¹U, where LL' = I + UU' is Cholesky's. Gives log |LL'|."""
    log_determinant = np.zeros((len(noise), noise.shape[3]))
    for k in range(noise.shape[1]):
        own, earlier = noise[:, k], noise[:, :k]
        pivot = 1 + np.einsum("hrn,hrn->hn", own, own)
        if k:
            factors = np.einsum("hkrn,hrn->hkn", earlier, own)
            pivot -= np.einsum("hkn,hkn->hn", factors, factors)
            own -= np.einsum("hkn,hkrn->hrn", factors, earlier)
        own *= pivot[:, None] ** -0.5
        log_determinant += np.log(pivot)
    return log_determinant
