"""Awkward tables, and the comparison of a fitted estimator with a literal fit."""

from typing import NamedTuple

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from centroshare import Knowledge
from centroshare_core.kernels.runtime import LEAST_BLOCK_WORK
from centroshare_core.kernels.tiles import TILE_ROWS
from centroshare_core.kernels.wide import LEAST_WIDTH
from tests.maths.literal import Fit, squared_distances

STEPS = 4
EXACTLY = {"max_iter": STEPS, "tol": 0, "scaling": "none"}
TOLERANCE = 1e-8


class Case(NamedTuple):
    """Literal fits see the values as they are; the product sees them moved by `offset`."""

    rows: np.ndarray
    start: np.ndarray
    source: np.ndarray
    offset: float = 0.0

    def knowledge(self):
        return Knowledge(centroids=self.source + self.offset)

    def fit(self, cls, **params):
        """Fit an estimator that takes no knowledge."""
        model = cls(len(self.start), init=self.start + self.offset, **EXACTLY | params)
        return model.fit(self.rows + self.offset)

    def transfer(self, cls, **params):
        return cls(self.knowledge(), **EXACTLY | params).fit(self.rows + self.offset)

    def transfer_from_start(self, cls, **params):
        return self.transfer(
            cls, n_clusters=len(self.start), init=self.start + self.offset, **params
        )


def blobs(n_rows, width, count, n_sources=None, seed=0):
    """Overlapping clusters, about as hard at any width."""
    rng = np.random.default_rng(seed)
    n_sources = n_sources or count
    centres = rng.normal(0, 2, (max(count, n_sources), width))

    def near(points, deviation):
        values = (points + rng.normal(0, deviation, points.shape)) / np.sqrt(width)
        return np.round(values * 2**20) / 2**20  # So that adding 1e9 loses nothing.

    rows = near(centres[np.arange(n_rows) % count], 1)
    return Case(rows, near(centres[:count], 0.3), near(centres[:n_sources], 0.3))


def _with_duplicates(case):
    # With pairs and an even neighbourhood, no tie falls on the neighbourhood's edge.
    return case._replace(rows=np.repeat(case.rows, 2, axis=0))


def _with_rows_on_centres(case):
    return case._replace(rows=np.vstack([case.start, case.source, case.rows]))


CASES = {
    "one column": blobs(30, 1, 2),
    "a row short of a tile": blobs(TILE_ROWS - 1, 3, 3),
    "a full tile": blobs(TILE_ROWS, 8, 4),
    "a row past a tile": blobs(TILE_ROWS + 1, 9, 5),
    "three tiles": blobs(2 * TILE_ROWS + 45, 18, 3),
    "a row past a block": blobs(LEAST_BLOCK_WORK // (12 * 130) + 1, 130, 12),
    "duplicates": _with_duplicates(blobs(40, 2, 3)),
    "wide duplicates": _with_duplicates(blobs(40, 11, 3)),
    "rows on centres": _with_rows_on_centres(blobs(50, 5, 3)),
    "wide rows on centres": _with_rows_on_centres(blobs(27, LEAST_WIDTH + 1, 3)),
    "offset of 1e9": blobs(150, 6, 3)._replace(offset=1e9),
}
UNEQUAL_COUNTS = {
    "fewer than the source": blobs(140, 3, 2, n_sources=5),
    "more than the source": blobs(140, 10, 5, n_sources=2),
}


def assert_agrees(model, expected, offset=0.0, in_any_order=False):
    centres = model.cluster_centers_ - offset
    order = np.arange(len(centres))
    if in_any_order:
        order = squared_distances(centres, expected.centres).argmin(axis=1)
        assert len(set(order)) == len(order)
    # Centres come back in the data's units, where floats are this far apart.
    assert_allclose(centres, expected.centres[order], rtol=0, atol=TOLERANCE + np.spacing(offset))
    assert_allclose(model.memberships_, expected.memberships[:, order], rtol=0, atol=TOLERANCE)
    assert_array_equal(order[model.labels_], expected.labels)
    assert_allclose(model.objective_, expected.objective, rtol=TOLERANCE)


def fit_of(model, offset=0.0):
    return Fit(model.cluster_centers_ - offset, model.memberships_, model.labels_, model.objective_)
