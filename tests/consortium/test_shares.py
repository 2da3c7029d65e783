import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar

from centroshare import FCM, Knowledge, Nearest, TransferClustering, cluster
from centroshare_core.prediction.shares import PRIOR_ROWS, effective_rows, maximise_likelihood


def two_groups(gap, share, n_rows=2000, names=("rare", "usual")):
    centres = np.array([[0.0, 0, 0], [gap, 0, 0]])
    rows = np.random.default_rng(0).normal(centres[(np.arange(n_rows) >= share * n_rows) * 1])
    return rows, Knowledge(centres, None, [np.hypot(1, gap / 2), 1, 1], names)


def width(cluster):
    return cluster["share_high"] - cluster["share_low"]


def test_em_finds_the_likeliest_shares_and_their_curvature():
    x = two_groups(2, 0.2)[0][:, 0]
    densities = np.exp(-np.square(x[:, None] - [0, 2]) / 2)

    def cost(p):
        return -np.log(densities @ [p, 1 - p]).sum() - PRIOR_ROWS * np.log(p * (1 - p))

    best, step = minimize_scalar(cost, bounds=(0.01, 0.99)).x, 1e-4
    curvature = (cost(best + step) - 2 * cost(best) + cost(best - step)) / step**2
    posteriors = maximise_likelihood(densities)
    assert posteriors.mean(axis=0)[0] == pytest.approx(best, abs=1e-3)
    assert effective_rows(posteriors) == pytest.approx(best * (1 - best) * curvature, rel=0.01)


def test_groups_that_cannot_be_told_apart_tell_nothing_though_a_third_is_clear():
    densities = np.repeat([[1.0, 1, 0], [0, 0, 1]], 100, axis=0)
    first, second, third = effective_rows(maximise_likelihood(densities))
    assert max(first, second) < 5
    assert third == pytest.approx(200)


def test_a_share_is_nearer_the_truth_than_a_count_and_its_interval_grows_with_overlap():
    rows, knowledge = two_groups(2.5, 0.15, 8000)
    rare = TransferClustering(knowledge, random_state=0).fit(rows).clusters_[0]
    assert rare["share_low"] < 0.15 < rare["share_high"]
    assert abs(rare["share"] - 0.15) < abs(np.mean(rows[:, 0] < 1.25) - 0.15) / 2
    rows, knowledge = two_groups(12, 0.15, 8000)
    clear = TransferClustering(knowledge, random_state=0).fit(rows).clusters_[0]
    assert clear["share"] == pytest.approx(0.15, abs=1e-3)
    assert width(clear) < 0.02 < 0.08 < width(rare)


def test_a_group_that_seems_absent_may_be_the_new_one():
    centres = np.array([[0.0, 0, 0], [12, 0, 0], [0, 12, 0]])
    knowledge = Knowledge(centres, None, np.hypot(1, centres.std(axis=0)), list("abc"))
    rng, groups = np.random.default_rng(0), np.arange(300) % 3
    places = np.array([*centres[:2], [0, 0, 40]])
    a, _, c, new = TransferClustering(knowledge).fit(rng.normal(places[groups])).clusters_
    assert c["share"] < 0.01 < 1 / 3 < c["share_high"]
    assert new["share"] == pytest.approx(1 / 3, abs=0.02)
    assert a["share_high"] < 0.42
    c = TransferClustering(knowledge).fit(rng.normal(places[groups % 2])).clusters_[2]
    assert c["share_high"] < 0.03

    places = np.array([*centres, [0, 0, 40]])
    model = TransferClustering(knowledge).fit(rng.normal(places[np.arange(350) % 7 // 2])).model_
    assert model.assign(rng.normal(places[[0, 1, 3] * 50])).shares["c"].share_high < 0.05


def test_every_algorithm_gives_shares():
    clusters = FCM(2, random_state=0).fit(two_groups(12, 0.3, 200)[0][:, :1]).clusters_
    assert sorted(each["share"] for each in clusters) == pytest.approx([0.3, 0.7], abs=0.01)
    assert list(map(width, clusters)) == pytest.approx([0.126, 0.126], abs=0.01)  # Wilson's.


def test_memberships_are_given_by_name_and_a_later_run_passes_over_them():
    rows, knowledge = two_groups(12, 0.5, 40, ["=1+1", "b"])
    result = cluster(pd.DataFrame(rows, columns=list("xyz")), knowledge, seed=0)
    frame = result.to_frame()
    shares = frame[["belongs to (=1+1)", "belongs to (b)"]].to_numpy()
    assert shares == pytest.approx(result.memberships, abs=5e-5)
    assert cluster(frame, n_clusters=2).features == list("xyz")
    low, high = result.clusters[0].share_low, result.clusters[0].share_high
    assert f"{low:.0%} to {high:.0%}" in result.report()


def test_the_shares_of_the_published_rule_are_its_counts():
    rows = np.random.default_rng(0).normal(1, size=(400, 2))
    model = Nearest(Knowledge([[0, 0], [0.5, 0.5], [9, 9]])).fit(rows)
    shares = [cluster["share"] for cluster in model.clusters_]
    assert shares == pytest.approx(np.bincount(model.labels_, minlength=3) / 400)


def test_the_shares_of_a_large_table_do_not_depend_on_its_order():
    rows = np.random.default_rng(0).normal(np.arange(8000)[:, None] % 2 * [2, 2])
    knowledge = Knowledge([[0, 0], [2, 2]], scale=[1.4, 1.4])
    one, other = (TransferClustering(knowledge).fit(it).clusters_[0] for it in (rows, rows[::-1]))
    assert one["share"] == pytest.approx(other["share"], abs=1e-9)
