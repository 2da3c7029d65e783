import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score

from centroshare import Knowledge, TransferClustering, extract_knowledge
from centroshare_core.estimators.auto import selection

WIDTH = 6
CENTRES = np.random.default_rng(1).normal(20, 4, size=(4, WIDTH))
NAMES = ["a", "b", "c", "d"]


def draw(groups, seed=0, centres=CENTRES):
    groups = np.asarray(groups)
    return centres[groups] + np.random.default_rng(seed).normal(
        size=(len(groups), centres.shape[1])
    )


def source(centres=CENTRES, seed=9):
    groups = np.arange(100 * len(centres)) % len(centres)
    return extract_knowledge(draw(groups, seed, centres), labels=np.array(NAMES)[groups])


def unrelated(seed):
    return source(np.random.default_rng(seed).normal(20, 4, size=(4, WIDTH)))


def fit(rows, knowledge=None, **options):
    return TransferClustering(knowledge or source(), random_state=0, **options).fit(rows)


def statuses(model):
    return [cluster["status"] for cluster in model.clusters_]


GROUPS = np.arange(40) % 4


def test_a_source_that_fits_gives_its_names_in_its_order():
    model = fit(draw(GROUPS))
    assert model.labels_.tolist() == GROUPS.tolist() == model.memberships_.argmax(axis=1).tolist()
    assert (model.cluster_names_, statuses(model)) == (NAMES, ["present"] * 4)
    assert model.cluster_centers_ == pytest.approx(CENTRES, abs=0.7)
    assert model.summary_.startswith("Used the knowledge, with")


def test_a_thin_cluster_leans_on_the_source_more_than_a_full_one():
    weights = [
        cluster["weight"] for cluster in fit(draw([0] * 200 + [1] * 2 + [2, 3] * 20)).clusters_
    ]
    assert weights[0] < 0.2 < weights[2] < 0.7 < weights[1]


@pytest.mark.parametrize(("gain", "said"), [(1, "this site's offset"), (2.2, "offset and scale")])
def test_a_sites_offset_and_scale_are_allowed_for(gain, said):
    model = fit(gain * draw(GROUPS) + 7)
    assert model.labels_.tolist() == GROUPS.tolist()
    assert said in model.summary_
    assert min(cluster["drift"] for cluster in model.clusters_) > 2


@pytest.mark.parametrize("groups", [[2] * 50, [1, 3] * 15, [3, 0], [1]])
def test_groups_that_are_lacking_are_absent_and_not_an_offset(groups):
    model = fit(draw(groups))
    assert model.labels_.tolist() == groups
    assert statuses(model) == ["present" if group in groups else "absent" for group in range(4)]
    assert "absent" in model.summary_


@pytest.mark.parametrize("n_rows", [1, 2])
def test_a_row_or_two_from_an_offset_site_never_get_another_groups_name(n_rows):
    for group, name in enumerate(NAMES):
        model = fit(draw([group] * n_rows) + 2.5)
        assert {model.cluster_names_[label] for label in model.labels_} & set(NAMES) <= {name}


def test_an_unrelated_source_is_set_aside_and_lends_no_name():
    rows = draw(GROUPS)
    model = fit(rows, unrelated(5))
    assert (model.knowledge_used_, model.source_weights_) == (False, [0])
    assert not set(model.cluster_names_) & set(NAMES)
    assert model.summary_.startswith("Set the knowledge aside")
    alone = TransferClustering(n_clusters=4, random_state=0).fit(rows)
    assert model.memberships_.tolist() == alone.memberships_.tolist()
    assert adjusted_rand_score(GROUPS, model.labels_) == 1


def test_knowing_only_the_middle_of_two_groups_earns_a_source_little(monkeypatch):
    def times_used():
        used = 0
        for seed in range(40):
            ours, theirs = np.random.default_rng(seed).normal(0, 0.6, size=(2, WIDTH))
            stranger = source(20 + np.array([theirs, -theirs]))
            rows = draw(np.arange(20) % 2, seed + 100, 20 + np.array([ours, -ours]))
            used += fit(rows, stranger).knowledge_used_
        return used

    against_every_rival = times_used()
    monkeypatch.setattr(selection, "BALANCED", [])
    assert against_every_rival < times_used()


def test_a_source_with_one_group_is_used():
    assert fit(draw([0] * 20), source(CENTRES[:1])).cluster_names_ == ["a"]


def test_columns_that_are_nearly_all_filled_in_have_no_say():
    centres, groups = 20 + (CENTRES - 20) / 3, np.arange(200) % 4
    rows, knowledge = draw(groups, centres=centres), source(centres)
    rows[10:, 4:] = np.nan
    model = fit(rows, knowledge)
    without = fit(rows[:, :4], knowledge.select(np.arange(4)))
    assert model.memberships_ == pytest.approx(without.memberships_, abs=0.02)
    assert sum("values in only 10 of 200 rows" in note for note in model.notes_) == 2


def test_a_yes_no_column_does_not_outweigh_the_groups():
    rng, groups = np.random.default_rng(0), np.arange(1400) % 2
    rows = np.column_stack([4 * groups + rng.normal(size=1400), rng.random(1400) < 0.5])
    knowledge = extract_knowledge(rows[600:], labels=groups[600:])
    model = fit(rows[:600] + np.array([3, 0]), knowledge)
    assert model.knowledge_used_
    assert (model.labels_ == groups[:600]).mean() > 0.9


def test_a_small_table_is_relabelled_until_it_settles_or_says_that_it_has_not(monkeypatch):
    rows = np.random.default_rng(0).exponential(size=(900, WIDTH)) + 20
    model = TransferClustering(n_clusters=4, random_state=0)
    assert model.fit(rows).converged_
    assert model.n_iter_ > 3
    monkeypatch.setattr(selection, "MOST_ROUNDS", 3)
    assert (model.fit(rows).converged_, model.n_iter_) == (False, 3)


def test_an_extra_cluster_is_new():
    groups = np.arange(60) % 5
    model = fit(draw(groups, centres=np.vstack([CENTRES, CENTRES[0] + 9])), n_clusters=5)
    assert (model.labels_ == groups).mean() > 0.95
    assert (model.cluster_names_, statuses(model)[-1]) == ([*NAMES, "new 1"], "new")


def test_fewer_clusters_take_the_names_of_the_groups_that_are_there():
    assert fit(draw([1, 3] * 15), n_clusters=2).cluster_names_ == ["b", "d"]


def test_wild_rows_are_flagged_and_take_no_cluster():
    rows = draw(GROUPS)
    rows[[3, 17], [0, 2]] += [500, -90]
    model = fit(rows)
    assert np.flatnonzero(model.outliers_).tolist() == [3, 17]
    assert (model.labels_ == GROUPS)[~model.outliers_].all()
    assert model.cluster_centers_ == pytest.approx(CENTRES, abs=0.8)


def test_a_row_between_two_groups_is_borderline():
    model = fit(draw(GROUPS))
    gaps = np.linalg.norm(CENTRES[1:] - CENTRES[0], axis=1)
    between = model.cluster_centers_[[0, gaps.argmin() + 1]].mean(axis=0)
    assert not model.borderline_.any()
    assert model.model_.assign([between]).borderline.tolist() == [True]


def test_useless_sources_get_no_weight_and_good_ones_share_it():
    model = fit(draw(GROUPS), [unrelated(5), source(), unrelated(6), source(seed=10)])
    assert model.source_weights_ == pytest.approx([0, 0.5, 0, 0.5], abs=0.2)
    assert max(model.source_weights_[::2]) < 0.01
    assert model.labels_.tolist() == GROUPS.tolist()


def test_centroids_alone_and_no_knowledge_at_all_both_work():
    assert fit(draw(GROUPS), Knowledge(CENTRES)).labels_.tolist() == GROUPS.tolist()
    assert (
        adjusted_rand_score(GROUPS, TransferClustering(random_state=0).fit_predict(draw(GROUPS)))
        == 1
    )


def test_raw_distances_follow_the_largest_unit():
    rng = np.random.default_rng(0)
    wide, narrow = np.arange(80) % 2, np.arange(80) // 40
    rows = np.column_stack(
        [1000 * (5 * wide + rng.normal(size=80)), narrow + 0.01 * rng.normal(size=80)]
    )
    for scaling, expected in (("none", wide), ("auto", narrow)):
        labels = TransferClustering(n_clusters=2, scaling=scaling, random_state=0).fit_predict(rows)
        assert adjusted_rand_score(expected, labels) > 0.9


@pytest.mark.parametrize("change", ["offset of 1e9", "kilograms", "constant column"])
def test_how_a_column_is_recorded_changes_no_label(change):
    rows, truth = load_wine(return_X_y=True)
    changed = {
        "offset of 1e9": rows + 1e9,
        "kilograms": rows * np.where(np.arange(13) == 12, 1e-3, 1),
        "constant column": np.column_stack([rows, np.full(len(rows), 7.7)]),
    }[change]
    plain, other = (
        fit(each[::6], extract_knowledge(each[1::2], labels=truth[1::2]))
        for each in (rows, changed)
    )
    assert other.labels_.tolist() == plain.labels_.tolist()
    assert (plain.labels_ == truth[::6]).mean() > 0.9


@pytest.mark.parametrize(("count", "width", "each"), [(25, 8, 40), (3, 2000, 40), (300, 8, 20)])
def test_many_blobs_and_many_columns(count, width, each):
    rows, truth = make_blobs(
        count * each, width, centers=count, center_box=(-50, 50), random_state=0
    )
    model = fit(rows[::4], extract_knowledge(rows, labels=truth))
    assert model.labels_.tolist() == truth[::4].tolist()
    assert model.memberships_.max(axis=1).mean() > 0.9


def test_duplicates_and_rows_on_centres():
    model = fit(np.repeat(source().centroids[:3], [30, 2, 1], axis=0))
    assert model.labels_.tolist() == [0] * 30 + [1, 1, 2]
    same = TransferClustering(n_clusters=3, random_state=0).fit(np.ones((9, 2)))
    assert len(set(same.labels_)) == 1
    assert np.isfinite(same.memberships_).all()


def test_memberships_on_digits_say_how_often_the_label_is_right():
    rows, truth = load_digits(return_X_y=True)
    model = fit(rows[:300], extract_knowledge(rows[300:], labels=truth[300:]))
    right, confidence = model.labels_ == truth[:300], model.memberships_.max(axis=1)
    assert right.mean() > 0.8
    assert confidence[right].mean() > max(0.7, confidence[~right].mean() + 0.1)


def test_a_large_table_is_scored_and_the_threads_change_nothing(monkeypatch):
    groups, models = np.arange(80_000) % 4, []
    rows, knowledge = draw(groups), source()
    for threads in ("1", "3"):
        monkeypatch.setenv("CENTROSHARE_THREADS", threads)
        models.append(fit(rows, knowledge))
    assert np.array_equal(models[0].memberships_, models[1].memberships_)
    assert (models[0].labels_ == groups).mean() > 0.99
    assert models[0].converged_
    assert models[0].scores_["silhouette"] > 0.5


def test_predict_repeats_the_fit_and_changes_nothing():
    rows = draw(GROUPS)
    model = fit(rows)
    before = pickle.dumps(model)
    assert model.predict(rows).tolist() == model.labels_.tolist()
    assert model.predict_proba(rows[:1]) == pytest.approx(model.memberships_[:1])
    assert pickle.dumps(model) == before


def test_each_islands_penguins_are_named_as_well_as_by_the_nearest_centroid(shared_data):
    table = pd.read_csv(shared_data / "penguins_island.csv")
    knowledge = extract_knowledge(table, labels="label")
    names = np.array(knowledge.cluster_names)
    for _, island in table.groupby("site"):
        gaps = (
            island[list(knowledge.features)].to_numpy()[:, None] - knowledge.centroids
        ) / knowledge.scale
        nearest = (names[np.square(gaps).sum(axis=2).argmin(axis=1)] == island["label"]).mean()
        model = fit(island, knowledge)
        assert (
            np.array(model.cluster_names_)[model.labels_] == island["label"]
        ).mean() > nearest - 0.05
