import numpy as np
import pytest
from sklearn import metrics

from centroshare import FCM, TIKTCM
from centroshare_core.metrics import agreement, davies_bouldin, simplified_silhouette
from tests.maths import literal
from tests.maths.cases import TOLERANCE, blobs


@pytest.mark.parametrize(("n_classes", "n_clusters"), [(2, 2), (3, 5), (5, 2)])
def test_agreement_follows_the_formulas(n_classes, n_clusters):
    rng = np.random.default_rng(0)
    truth = rng.integers(n_classes, size=90)
    labels = np.where(rng.random(90) < 0.6, truth + 1, rng.integers(9, size=90)) % n_clusters
    expected = {
        "nmi": literal.nmi(truth, labels),
        "ri": literal.rand_index(truth, labels),
        "ari": literal.adjusted_rand_index(truth, labels),
        "acc": literal.accuracy(truth, labels),
    }
    assert agreement(truth, labels) == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize("truth", [[0, 0, 0, 0], [0, 1, 2, 3], [5, 5, 9, 9]])
@pytest.mark.parametrize("labels", [[0, 0, 0, 0], [0, 1, 2, 3], [-1, -1, 0, 0], [0, 1, 0, 1]])
def test_agreement_is_scikit_learns_where_the_formulas_divide_by_zero(truth, labels):
    found = agreement(np.array(truth), np.array(labels))
    nmi = metrics.normalized_mutual_info_score(truth, labels, average_method="geometric")
    expected = nmi, metrics.rand_score(truth, labels), metrics.adjusted_rand_score(truth, labels)
    assert (found["nmi"], found["ri"], found["ari"]) == pytest.approx(expected, abs=TOLERANCE)


def test_davies_bouldin_is_measured_around_the_models_centres():
    case = blobs(150, 5, 4)
    for model in (case.fit(FCM, m=2), case.transfer(TIKTCM, beta=0.1, gamma=5)):
        expected = literal.davies_bouldin(case.rows, model.cluster_centers_, model.labels_)
        assert model.scores_["dbi"] == pytest.approx(expected, abs=TOLERANCE)


def test_davies_bouldin_leaves_out_empty_clusters():
    rows, centres, *_ = blobs(30, 2, 3)
    labels = np.arange(30) % 2
    expected = literal.davies_bouldin(rows, centres[[0, 2]], labels)
    assert davies_bouldin(rows, centres, 2 * labels) == pytest.approx(expected, abs=TOLERANCE)


def test_davies_bouldin_needs_two_separate_clusters():
    rows, centres, *_ = blobs(30, 2, 2)
    assert davies_bouldin(rows, centres, np.zeros(30, dtype=int)) is None
    assert davies_bouldin(rows, centres[[0, 0]], np.arange(30) % 2) is None


def test_rows_with_no_label_are_not_scored():
    rows, centres, *_ = blobs(40, 2, 3)
    labels = np.arange(40) % 4 - 1
    kept, theirs = rows[labels >= 0], labels[labels >= 0]
    expected = literal.davies_bouldin(kept, centres, theirs)
    assert davies_bouldin(rows, centres, labels) == pytest.approx(expected, abs=TOLERANCE)
    assert simplified_silhouette(rows, labels) == simplified_silhouette(kept, theirs)
