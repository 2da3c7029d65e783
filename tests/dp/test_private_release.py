"""The noise takes no seed, so tests of accuracy use a large ε and leave wide margins."""

import sys

import numpy as np
import pytest

from centroshare_core.errors import InputError
from centroshare_core.source.dp import DEFAULT_DELTA, private_release

CENTRES = np.array([[20.0, 1000.0], [50.0, 9000.0], [80.0, 3000.0]])
BOUNDS = [(0, 110), (0, 50_000)]
GROUPS = np.arange(6000) % 3
ROWS = CENTRES[GROUPS] + np.random.default_rng(0).normal(size=(6000, 2)) * [2, 200]
DELTAS = pytest.mark.parametrize("delta", [None, 0])


def error(centroids, expected=CENTRES):
    return abs((centroids - expected) / ROWS.std(axis=0)).max()


@DELTAS
def test_clusters_and_scale_are_found_within_loose_bounds(delta):
    release = private_release(ROWS, BOUNDS, epsilon=20, delta=delta, n_clusters=3)
    assert error(release.centroids[release.centroids[:, 0].argsort()]) < 0.05
    assert release.scale == pytest.approx(ROWS.std(axis=0), rel=0.1)
    assert [float(f"{value:.2g}") for value in release.scale] == list(release.scale)
    assert (release.epsilon, release.delta) == (20, DEFAULT_DELTA if delta is None else 0)


@DELTAS
def test_small_and_empty_groups_are_withheld_and_other_codes_ignored(delta):
    groups = np.r_[np.array([0, 2, 4])[GROUPS], [1] * 3, [-1] * 500, [99] * 500]
    rows = np.vstack([ROWS, np.tile([110, 0], (1003, 1))])
    release = private_release(rows, BOUNDS, epsilon=200, delta=delta, groups=groups, n_groups=5)
    assert release.kept.tolist() == [True, False, True, False, True]
    assert error(release.centroids) < 0.05


def test_missing_cells_bias_neither_centroids_nor_scale_much():
    rows = ROWS.copy()
    rows[np.random.default_rng(0).random(len(rows)) < 0.3, 0] = np.nan
    release = private_release(rows, BOUNDS, epsilon=20, groups=GROUPS, n_groups=3)
    assert error(release.centroids) < 0.05
    assert release.scale == pytest.approx(ROWS.std(axis=0), rel=0.1)


def test_values_beyond_the_bounds_are_clipped_and_the_rows_left_alone():
    rows = ROWS.copy()
    rows[GROUPS == 2, 0] = np.inf
    before = rows.copy()
    release = private_release(rows, BOUNDS, epsilon=20, groups=GROUPS, n_groups=3)
    assert error(release.centroids[2], [110, 3000]) < 0.05
    np.testing.assert_array_equal(rows, before)


def test_a_column_pinned_by_its_bounds_is_released_as_declared():
    release = private_release(ROWS, [(0, 110), (7, 7)], epsilon=1, n_clusters=2)
    assert set(release.centroids[:, 1]) == {7}
    assert release.scale[1] == 1


def test_seeding_numpy_does_not_repeat_the_noise():
    releases = []
    for _ in range(2):
        np.random.seed(0)
        releases.append(private_release(ROWS, BOUNDS, epsilon=1, groups=GROUPS, n_groups=3))
    assert not np.array_equal(releases[0].centroids, releases[1].centroids)


@pytest.mark.parametrize(("epsilon", "delta"), [(0.001, 0), (1, None), (1e6, None), (1e6, 0)])
@pytest.mark.parametrize("by_groups", [False, True])
@pytest.mark.parametrize(
    "rows",
    [
        np.empty((0, 2)),
        np.ones((1, 2)),
        np.ones((500, 2)),
        np.full((50, 2), np.nan),
        np.tile([[np.inf, -1e308], [-np.inf, 5e-324]], (30, 1)),
    ],
    ids=["empty", "one row", "constant", "all missing", "extreme"],
)
def test_no_table_causes_an_error_or_a_warning(rows, by_groups, epsilon, delta):
    how = {"groups": np.full(len(rows), -1), "n_groups": 4} if by_groups else {"n_clusters": 4}
    release = private_release(rows, BOUNDS, epsilon=epsilon, delta=delta, **how)
    assert release.kept.shape == (4,)
    assert len(release.centroids) == release.kept.sum() >= 1
    assert ((release.centroids >= 0) & (release.centroids <= [110, 50_000])).all()
    assert (np.isfinite(release.scale) & (release.scale > 0)).all()


@pytest.mark.parametrize(
    ("field", "change"),
    [
        *(("epsilon", {"epsilon": value}) for value in (0, -1, np.nan, np.inf, "1", True, None)),
        *(("delta", {"delta": value}) for value in (-1e-9, 0.5, np.nan)),
        *(("n_clusters", {"n_clusters": value}) for value in (None, 0, 2.5, 10**9)),
        ("n_clusters", {"groups": GROUPS, "n_groups": 3}),
        ("n_groups", {"n_groups": 3}),
        ("n_groups", {"n_clusters": None, "groups": GROUPS}),
        ("groups", {"n_clusters": None, "groups": GROUPS[1:], "n_groups": 3}),
        ("groups", {"n_clusters": None, "groups": GROUPS / 2, "n_groups": 3}),
        *(("rows", {"rows": value}) for value in ([1, 2], [["a", "b"]], [[1, 2], [3]])),
        ("bounds", {"bounds": None}),
        ("bounds", {"bounds": [(0, 1)]}),
        ("bounds", {"bounds": [(0, 1), (2, 1)]}),
        ("bounds", {"bounds": [(0, 1), (0, np.inf)]}),
        ("bounds", {"bounds": [(0, 1), (np.nan, 1)]}),
        ("bounds", {"bounds": [(1, 1), (2, 2)]}),
    ],
)
def test_bad_arguments_name_their_field(field, change):
    arguments = {"rows": ROWS, "bounds": BOUNDS, "epsilon": 1, "n_clusters": 3} | change
    with pytest.raises(InputError) as raised:
        private_release(**arguments)
    assert raised.value.field == field


def test_without_opendp_the_error_names_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "opendp", None)
    with pytest.raises(InputError, match=r"pip install .*\[private\]"):
        private_release(ROWS, BOUNDS, epsilon=1, n_clusters=3)
