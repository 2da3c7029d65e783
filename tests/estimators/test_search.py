import numpy as np
import pytest

import centroshare
from centroshare import Knowledge
from tests import samples

# Off to one side, so that the pull to it changes the labels.
KNOWLEDGE = Knowledge(samples.CENTRES + np.array([0, 12, 6]))
GRID = {"gamma": [100, 0.01], "eta": [0.5, 1], "beta": 0.1}


def cluster(params, **options):
    rows = samples.rows(60)
    return centroshare.cluster(
        rows, KNOWLEDGE, algorithm="tii-kt-cm", params=params, seed=0, **options
    )


def test_the_best_of_all_combinations_is_returned_with_the_table():
    result = cluster(GRID)
    scores = [trial.score for trial in result.search.table]
    assert result.search.ranked_by == "silhouette"
    assert len(scores) == 4
    assert scores == sorted(scores, reverse=True)
    assert scores[0] > scores[-1]
    for trial in result.search.table:
        assert cluster(GRID | trial.params).scores.silhouette == trial.score
    assert np.array_equal(result.memberships, cluster(result.params).memberships)


def test_true_labels_rank_the_search_and_the_result_says_so():
    pinned = cluster(GRID | {"gamma": 100, "eta": 1}).labels
    result = cluster(GRID, true_labels=pinned)
    assert (result.search.ranked_by, result.params["gamma"]) == ("nmi", 100)
    assert result.scores.nmi == pytest.approx(1)
    assert "true labels chose" in result.notes[-1]
