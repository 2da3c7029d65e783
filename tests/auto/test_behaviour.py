import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV

from centroshare import Knowledge, TransferClustering, extract_knowledge, model_of
from centroshare_core.mixture.readings import Fit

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
    assert model.summary_.startswith("Used the knowledge, and")


def test_a_thin_cluster_leans_on_the_source_more_than_a_full_one():
    weights = [
        cluster["weight"] for cluster in fit(draw([0] * 200 + [1] * 2 + [2, 3] * 20)).clusters_
    ]
    assert weights[0] < 0.2 < weights[2] < 0.7 < weights[1]


@pytest.mark.parametrize(("gain", "said"), [(1, "this site's offset,"), (1.5, "offset and scale")])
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
def test_a_row_or_two_from_an_offset_site_never_get_another_groups_name_as_sure(n_rows):
    for group, name in enumerate(NAMES):
        model = fit(draw([group] * n_rows) + 2.5)
        is_sure = model.memberships_.max(axis=1) >= 0.8
        given = {model.cluster_names_[label] for label in model.labels_[is_sure]}
        assert given & set(NAMES) <= {name}


def test_an_unrelated_source_is_set_aside_and_lends_no_name():
    rows = draw(GROUPS)
    model = fit(rows, unrelated(6))
    assert (model.knowledge_used_, model.source_weights_) == (False, [0])
    assert not set(model.cluster_names_) & set(NAMES)
    assert model.summary_.startswith("Set the knowledge aside")
    alone = TransferClustering(n_clusters=4, random_state=0).fit(rows)
    assert model.memberships_.tolist() == alone.memberships_.tolist()
    assert adjusted_rand_score(GROUPS, model.labels_) == 1


def test_few_unrelated_sources_lend_a_name():
    assert sum(fit(draw(GROUPS), unrelated(seed)).knowledge_used_ for seed in range(2, 62)) <= 6


def test_a_source_with_one_group_is_used():
    assert fit(draw([0] * 20), Knowledge(CENTRES[:1], cluster_names=["a"])).cluster_names_ == ["a"]


def test_columns_that_are_nearly_empty_leave_the_other_rows_as_they_were():
    centres, groups = 20 + (CENTRES - 20) / 3, np.arange(200) % 4
    rows, knowledge = draw(groups, centres=centres), source(centres)
    narrow = fit(rows[:, :4], knowledge.select(np.arange(4))).memberships_
    rows[10:, 4:] = np.nan
    assert np.abs(fit(rows, knowledge).memberships_ - narrow)[10:].mean() < 0.03


def test_a_yes_no_column_does_not_split_a_table_that_is_clustered_alone():
    groups, scores = np.arange(150) % 2, []
    for rng in map(np.random.default_rng, range(8)):
        measures = rng.normal(size=(150, 3)) + np.outer(groups, [2.2, 2, 0])
        model = TransferClustering(n_clusters=2).fit(np.c_[measures, rng.random(150) < 0.5])
        scores.append(adjusted_rand_score(groups, model.labels_))
    assert np.mean(scores) > 0.6


def test_a_yes_no_column_does_not_outweigh_the_groups():
    rng, groups = np.random.default_rng(0), np.arange(1400) % 2
    rows = np.column_stack([4 * groups + rng.normal(size=1400), rng.random(1400) < 0.5])
    knowledge = extract_knowledge(rows[600:], labels=groups[600:])
    model = fit(rows[:600] + np.array([3, 0]), knowledge)
    assert model.knowledge_used_
    assert (model.labels_ == groups[:600]).mean() > 0.9


def test_a_fit_runs_until_it_settles_or_says_that_it_has_not(monkeypatch):
    rows = np.random.default_rng(0).uniform(size=(900, WIDTH)) + 20
    model = TransferClustering(n_clusters=4, random_state=0)
    assert model.fit(rows).converged_
    assert model.n_iter_ > 1
    monkeypatch.setattr(Fit.settled, "__defaults__", (1,))
    assert (model.fit(rows).converged_, model.n_iter_) == (False, 1)


@pytest.mark.parametrize("n_clusters", [None, 6, 9])
def test_groups_that_the_source_lacks_are_new_without_being_asked_for(n_clusters):
    groups, centres = np.arange(90) % 6, np.vstack([CENTRES, CENTRES[0] + 7, CENTRES[1] - 7])
    model = fit(draw(groups, centres=centres), n_clusters=n_clusters)
    assert model.labels_[groups < 4].tolist() == groups[groups < 4].tolist()
    assert adjusted_rand_score(groups, model.labels_) == 1
    assert (model.cluster_names_, statuses(model)[4:]) == ([*NAMES, "new 1", "new 2"], ["new"] * 2)


def test_groups_that_differ_only_across_a_strong_correlation_are_told_apart():
    def animals(n_rows, seed):
        """Size sets every measure, and the two kinds differ a little in shape."""
        rng, kinds = np.random.default_rng(seed), np.arange(n_rows) % 2
        shape = np.outer(kinds, [1, -1, 1, -1, 0]) + rng.normal(0, 0.25, (n_rows, 5))
        return 40 + rng.normal(0, 2, (n_rows, 1)) + shape, kinds

    rows, kinds = animals(400, 0)
    knowledge = extract_knowledge(rows, labels=kinds, subcentroids=False)
    rows, kinds = animals(150, 1)
    assert (fit(rows + np.array([1, 0, 2, 1, 1]), knowledge).labels_ == kinds).mean() > 0.95


def test_no_group_is_new_merely_because_more_were_allowed():
    for seed in range(5):
        assert fit(draw(GROUPS, seed), n_clusters=6).cluster_names_ == NAMES


@pytest.mark.parametrize("n_rows", [40, 400])
def test_groups_that_drifted_far_but_kept_their_arrangement_keep_their_names(n_rows):
    rng, groups = np.random.default_rng(0), np.arange(n_rows) % 4
    centres, others = rng.normal(20, 2, (2, 4, 20))
    rows = draw(groups, centres=2 * centres - 20 + rng.normal(0, 3, centres.shape))
    labels = fit(rows, source(centres)).labels_
    assert np.mean(labels == groups) > 0.99
    assert set(labels[labels != groups]) <= {-1}
    assert not fit(rows, source(others)).knowledge_used_


def test_a_source_with_one_group_names_only_that_group():
    groups, only_a = np.arange(60) % 2, source(CENTRES[:1])
    model = fit(draw(groups), only_a)
    assert (model.labels_.tolist(), model.cluster_names_) == (groups.tolist(), ["a", "new 1"])
    assert fit(draw([0] * 60), only_a).labels_.tolist() == [0] * 60
    for other in (1, 2, 3):
        assert not fit(draw([other] * 60), only_a).knowledge_used_


@pytest.mark.parametrize("n_groups", [1, 3])
def test_wide_knowledge_alone_names_a_near_row_and_not_a_far_one(n_groups):
    centres = np.random.default_rng(0).normal(20, 2, (n_groups, 30))
    model = model_of(Knowledge(centres, scale=np.hypot(centres.std(axis=0), 1)))
    aside = np.linalg.svd(centres - centres[0])[2][-1]  # No two centres differ along it.
    assert model.assign([centres[0] + aside, centres[0] + 100 * aside]).labels.tolist() == [0, -1]


def test_one_wide_row_is_one_cluster_with_all_of_the_share():
    (only,) = TransferClustering().fit(np.arange(30.0)[None]).clusters_
    assert (only["size"], only["share_low"], only["share_high"]) == (1, 1, 1)


def test_a_yes_no_answer_that_is_commoner_here_makes_no_new_group():
    def with_answers(groups, seed, share):
        return np.c_[draw(groups, seed), np.random.default_rng(seed).random(len(groups)) < share]

    groups = np.arange(400) % 4
    knowledge = extract_knowledge(with_answers(groups, 1, 0.06), labels=groups, subcentroids=False)
    model = fit(with_answers([0] * 200, 2, 0.4), knowledge)
    assert set(model.labels_) == {0}


def test_fewer_clusters_take_the_names_of_the_groups_that_are_there():
    assert fit(draw([1, 3] * 15), n_clusters=2).cluster_names_ == ["b", "d"]


def test_a_row_far_from_every_group_is_in_none():
    rows = draw(GROUPS)
    rows[[3, 17], [0, 2]] += [500, -12]
    model = fit(rows)
    assert np.flatnonzero(model.outliers_).tolist() == [3, 17]
    assert model.labels_.tolist() == np.where(model.outliers_, -1, GROUPS).tolist()
    assert not model.memberships_[[3, 17]].any()
    assert not model.borderline_.any()
    assert "2 rows are in none of the groups" in model.summary_
    assert model.cluster_centers_ == pytest.approx(CENTRES, abs=0.8)


def test_between_groups_is_another_answer_than_in_none():
    corners = 20 + 3 * np.eye(WIDTH)[:3]
    model = fit(draw(np.arange(300) % 3, centres=corners), source(corners))
    rows = model.model_.assign(
        [corners[0], corners[:2].mean(axis=0), corners.mean(axis=0), [0] * 6]
    )
    assert rows.labels[[0, 2, 3]].tolist() == [0, -1, -1]
    assert rows.borderline.tolist() == [False, True, True, False]
    assert rows.outliers.tolist() == [False, False, False, True]


def test_memberships_are_as_often_right_as_they_say():
    centres, groups = 20 + (CENTRES - 20) / 4, np.arange(1000) % 4
    memberships = fit(draw(groups, centres=centres), source(centres)).memberships_
    right = memberships.argmax(axis=1) == groups
    assert right.mean() < 0.9
    assert memberships.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.05)


def test_a_row_with_fewer_values_is_less_sure():
    model = fit(draw(GROUPS))
    telling = np.abs(CENTRES[0] - CENTRES[3]).argsort()
    rows = np.array([CENTRES[0]] * 2)
    rows[1, telling[1:]] = np.nan
    whole, partial = model.predict_proba(rows)[:, 0]
    assert whole > 0.95 > 0.7 > partial


@pytest.mark.parametrize("n_rows", [30, 300, 3000])
def test_groups_that_are_not_the_natural_clusters_keep_their_meaning_at_any_size(n_rows):
    def table(size, seed):
        rng = np.random.default_rng(seed)
        groups, side = rng.integers(2, size=(2, size))
        return rng.normal(size=(size, 4)) + np.outer(groups, [2, 2, 0, 0]) + np.outer(
            side, [0, 0, 8, 8]
        ), groups

    theirs, labels = table(600, 0)
    rows, groups = table(n_rows, 1)
    model = fit(rows + 0.5, extract_knowledge(theirs, labels=labels))
    assert model.cluster_names_ == ["0", "1"]
    assert (model.labels_ == groups).mean() > (0.7 if n_rows < 100 else 0.75)


def test_two_humps_are_two_groups_and_none_is_empty():
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=200) * 6 + 30 * (np.arange(200) % 2)).round()[:, None]
    assert [c["size"] > 90 for c in TransferClustering().fit(rows).clusters_] == [True, True]


def test_knowledge_alone_names_one_row():
    model = model_of(source())
    assert [model.assign([row]).labels[0] for row in draw(GROUPS)] == GROUPS.tolist()
    assert model.assign([CENTRES[0] + 30]).labels.tolist() == [-1]


def test_corrected_rows_are_as_the_source_would_have_measured_them():
    rows = draw(np.arange(200) % 4)
    model = fit(1.5 * rows + np.arange(WIDTH)).model_
    assert np.abs(model.correct(1.5 * rows + np.arange(WIDTH)) - rows).mean() < 0.3


def test_a_grid_search_finds_the_number_of_groups():
    rows, groups = draw(np.arange(80) % 4), np.arange(80) % 4
    search = GridSearchCV(TransferClustering(), {"n_clusters": [2, 4, 7]}, cv=2)
    assert search.fit(rows).best_params_ == search.fit(rows, groups).best_params_
    assert (search.best_params_, search.best_score_) == ({"n_clusters": 4}, 1)


def test_useless_sources_get_no_weight_and_good_ones_share_it():
    model = fit(draw(GROUPS), [unrelated(7), source(), unrelated(6), source(seed=10)])
    assert model.source_weights_ == pytest.approx([0, 0.5, 0, 0.5], abs=0.3)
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
    assert model.memberships_.max(axis=1).mean() > 0.8


def test_duplicates_and_rows_on_centres():
    model = fit(np.repeat(source().centroids[:3], [30, 2, 1], axis=0))
    assert model.labels_.tolist() == [0] * 30 + [1, 1, 2]
    same = TransferClustering(n_clusters=3, random_state=0).fit(np.ones((9, 2)))
    assert len(set(same.labels_)) == 1
    assert np.isfinite(same.memberships_).all()


def test_memberships_on_digits_say_how_often_the_label_is_right():
    rows, truth = load_digits(return_X_y=True)
    model = fit(rows[::6], extract_knowledge(rows[1::2], labels=truth[1::2]))
    right, confidence = model.labels_ == truth[::6], model.memberships_.max(axis=1)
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
            np.array([*model.cluster_names_, ""])[model.labels_] == island["label"]
        ).mean() > nearest - 0.05


def test_fewer_clusters_than_there_are_groups_leave_the_others_rows_unnamed():
    groups = np.repeat([0, 1, 2, 3], [40, 20, 35, 0])
    model = fit(draw(groups), n_clusters=2)
    assert model.cluster_names_ == ["a", "c"]
    assert np.mean(model.labels_ == np.array([0, -1, 1])[groups]) > 0.95
    assert [note.code for note in model.details_] == ["too_few_clusters"]


@pytest.mark.parametrize("wild", [999.5, 1e15])
def test_one_wild_cell_spoils_neither_the_centres_nor_the_saved_model(wild):
    rows = draw(np.tile(GROUPS, 3))
    clean = fit(rows)
    rows[0, 0] = wild
    model = fit(rows)
    assert model.cluster_centers_ == pytest.approx(clean.cluster_centers_, abs=0.2)
    batch = model.model_.assign(draw(np.tile(GROUPS, 3), seed=1))
    assert (batch.notes, batch.verdict.kind) == ([], "unchanged")


@pytest.mark.parametrize("is_fitted", [False, True])
def test_assign_withholds_the_names_that_a_fit_would_change(is_fitted):
    centres, groups = np.array([[20.0, 20, 20], [26, 21, 19], [23, 28, 28]]), np.arange(120) % 3
    knowledge, rows = source(centres), draw(groups, 1, centres)
    model = fit(draw(groups, 2, centres), knowledge).model_ if is_fitted else model_of(knowledge)
    assert model.assign(rows).doubts == []
    for column in (rows[:, 0] - 4, np.nan):
        rows[:, 0] = column
        labels = model.assign(rows).labels
        assert np.mean((labels != groups) & (labels != -1)) < 0.05
