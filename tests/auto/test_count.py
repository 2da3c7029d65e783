"""How many groups rows show on their own, in a fit and in extraction."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from centroshare import Knowledge, TransferClustering, extract_knowledge


def blobs(count, rows_each, width, spread, seed=0):
    rng, groups = np.random.default_rng(seed), np.arange(count * rows_each) % count
    return rng.normal(rng.normal(0, spread, size=(count, width))[groups]), groups


def counts(rows):
    fitted, extracted = TransferClustering().fit(rows), extract_knowledge(rows, random_state=0)
    return len(fitted.clusters_), extracted.n_clusters


@pytest.mark.parametrize("shape", [(40, 3), (300, 1), (300, 6), (100, 80)])
@pytest.mark.parametrize("factor", [0, 2])
def test_one_cloud_is_one_group(shape, factor):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=shape) + factor * rng.normal(size=(shape[0], 1))
        assert set(TransferClustering().fit_predict(rows)) == {0}


@pytest.mark.parametrize(("count", "rows_each"), [(4, 5), (7, 6), (11, 20), (23, 12)])
def test_groups_that_lie_apart_are_counted_however_few_their_rows(count, rows_each):
    rows, groups = blobs(count, rows_each, 10, 4)
    assert adjusted_rand_score(groups, TransferClustering().fit_predict(rows)) == 1


@pytest.mark.parametrize(("side", "width"), [(6, 1), (5, 2)])
def test_groups_on_a_grid_are_counted(side, width):
    places = np.indices([side] * width).reshape(width, -1).T
    rows = np.random.default_rng(0).normal(20 * places.repeat(20, axis=0))
    assert counts(rows) == (len(places), len(places))


@pytest.mark.parametrize(("n_rows", "n_far", "width"), [(60, 30, 50), (515, 15, 3), (30, 15, 200)])
def test_two_plain_groups_are_two_whatever_the_tables_shape(n_rows, n_far, width):
    rows = np.random.default_rng(0).normal(size=(n_rows, width))
    rows[:n_far] += 15
    assert counts(rows) == (2, 2)


def test_missing_cells_make_no_groups():
    rng = np.random.default_rng(0)
    rows = np.where(rng.random((200, 3)) < 0.3, np.nan, rng.normal(size=(200, 3)))
    assert counts(rows) == (1, 1)


def test_a_far_group_does_not_hide_the_near_ones():
    rows, groups = blobs(4, 40, 5, 4)
    rows[groups == 0] += 60
    assert counts(rows) == (4, 4)


@pytest.mark.parametrize("count", [2, 12])
def test_a_source_that_was_set_aside_has_no_say_in_the_count(count):
    rows, _ = blobs(count, 25, 8, 4)
    centres = np.random.default_rng(1).normal(0, 4, size=(4, 8))
    model = TransferClustering(Knowledge(centres, scale=np.hypot(1, centres.std(axis=0)))).fit(rows)
    assert not model.knowledge_used_
    assert len(model.clusters_) == count
    assert model.labels_.tolist() == TransferClustering().fit_predict(rows).tolist()
