"""What is uncertain about a site is averaged over, and what is the same gives the same answer."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine

from centroshare import Knowledge, Model, TransferClustering, extract_knowledge
from centroshare_core.mixture.candidate import Candidate
from centroshare_core.mixture.em import Shift
from centroshare_core.mixture.readings import _weighed, start
from centroshare_core.mixture.relatedness import Relatedness
from centroshare_core.mixture.view import View

CENTRES = np.random.default_rng(3).normal(8, 1.5, size=(3, 8))


def table(n_rows, seed, centres=CENTRES):
    groups = np.arange(n_rows) % len(centres)
    return np.random.default_rng(seed).normal(centres[groups]), groups


@pytest.fixture(scope="module")
def knowledge():
    rows, groups = table(900, 0)
    return extract_knowledge(rows, labels=groups)


@pytest.mark.parametrize("has_source", [True, False])
def test_the_same_rows_give_the_same_answer_in_any_order_and_with_any_seed(knowledge, has_source):
    rng = np.random.default_rng(0)
    rows = table(1500, 1)[0] + rng.normal(0, 1.5, size=(1500, 8))
    rows[rng.random(rows.shape) < 0.02] = np.nan
    order, source = rng.permutation(len(rows)), knowledge if has_source else None
    one, other = TransferClustering(source).fit(rows), TransferClustering(source).fit(rows[order])
    assert other.memberships_ == pytest.approx(one.memberships_[order], abs=1e-9)


@pytest.mark.parametrize(("gain", "offset"), [(1, 12), (0.301, 0), (0.2, -1.6)])
def test_a_shift_of_every_column_is_absorbed_and_can_be_undone(knowledge, gain, offset):
    rows, groups = table(150, 1)
    model = TransferClustering(knowledge).fit(gain * rows + offset)
    assert (model.labels_ == groups).mean() > 0.95
    assert ([note.code for note in model.details_], model.doubts_) == (["common_shift"], [])
    assert np.abs(model.model_.correct(gain * rows + offset) - rows).mean() < 0.25


def test_gaps_cost_no_more_at_an_offset_site(knowledge):
    (rows, groups), rng = table(300, 1), np.random.default_rng(0)
    rows[rng.random(rows.shape) < 0.2] = np.nan
    plain, moved = (
        np.mean(TransferClustering(knowledge).fit(rows + offset).labels_ == groups)
        for offset in (0, 3 * rng.choice([-1, 1], 8))
    )
    assert moved > plain - 0.03 > 0.85


@pytest.mark.parametrize("fault", ["reversed", "swapped", "noise"])
def test_one_broken_column_costs_only_that_column(fault):
    centres = np.array([[0, 0, 0, 0, 0], [8, 1, 3, -2, 0], [4, 7, -1, 2, 3]]) + 20
    theirs, labels = table(900, 0, centres)
    rows, groups = table(150, 1, centres)
    if fault == "swapped":
        rows[:, [0, 1]] = rows[:, [1, 0]]
    else:
        rows[:, 0] = 48 - rows[:, 0] if fault == "reversed" else np.sort(rows[:, 0])
    model = TransferClustering(extract_knowledge(theirs, labels=labels)).fit(rows)
    assert (model.labels_ == groups).mean() > 0.9


def test_rows_midway_between_two_groups_are_not_given_either_name_as_sure():
    centres = np.array([[0, 0, 0, 0], [2, 2, 2, 2], [9, -9, 0, 0]]) + 20
    knowledge = Knowledge(centres, scale=np.hypot(1, centres.std(axis=0)))
    rows = np.random.default_rng(0).normal(21, 0.8, size=(80, 4))
    model = TransferClustering(knowledge).fit(rows)
    assert np.mean(model.memberships_.max(axis=1) > 0.9) < 0.1
    for cluster in model.clusters_[:2]:
        assert cluster["share_low"] < 0.3 < 0.7 < cluster["share_high"]


def test_a_skewed_group_is_not_split_off_as_new():
    def skewed(n_rows, seed):
        groups = np.arange(n_rows) % 3
        return 3 * CENTRES[groups] + np.random.default_rng(seed).exponential(
            size=(n_rows, 8)
        ), groups

    theirs, labels = skewed(900, 0)
    rows, groups = skewed(600, 1)
    model = TransferClustering(extract_knowledge(theirs, labels=labels)).fit(rows)
    assert len(model.clusters_) == 3
    assert (model.labels_ == groups).mean() > 0.97


def test_rows_that_are_only_noisier_than_the_sources_are_no_poor_fit():
    rows, digits = load_digits(return_X_y=True)
    knowledge = extract_knowledge(rows[100:], labels=digits[100:])
    noisy = np.random.default_rng(0).normal(rows[:100], 0.7 * rows.std(axis=0))
    model = TransferClustering(knowledge).fit(noisy)
    assert "poor_fit" not in [note.code for note in model.details_]
    assert np.mean(model.labels_ == digits[:100]) > 0.6


def test_another_base_of_logarithm_is_absorbed():
    centres = np.random.default_rng(0).normal(size=(4, 30))
    (theirs, labels), (ours, groups) = table(2000, 0, centres), table(160, 1, centres)
    knowledge = extract_knowledge(theirs - theirs.mean(axis=0), labels=labels)
    model = TransferClustering(knowledge).fit((ours - ours.mean(axis=0)) / np.log(10))
    assert np.mean(model.labels_ == groups) > 0.95


@pytest.mark.parametrize("has_scale", [True, False])
def test_a_tight_site_with_one_group_is_not_taken_for_a_small_gain(has_scale):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        centres = rng.normal(0, 5, size=(4, 12))
        source = Knowledge(centres, scale=np.hypot(1, centres.std(axis=0)) if has_scale else None)
        model = TransferClustering(source).fit(rng.normal(centres[0], 0.5, size=(40, 12)))
        assert model.knowledge_used_
        assert set(model.labels_) == {0}


def test_a_new_group_is_found_beside_a_known_one_while_another_is_absent():
    centres = np.array([[0] * 8, [5] * 4 + [0] * 4, [0] * 4 + [2.75] * 4])
    source = Knowledge(centres[:2], scale=np.hypot(1, centres[:2].std(axis=0)))
    for seed in range(6):
        rows, groups = table(60, seed, centres[::2])
        assert np.isin(TransferClustering(source).fit_predict(rows)[groups == 1], [0, 1]).sum() <= 3


def test_a_source_is_set_aside_if_it_explains_so_little_that_it_places_few_rows(knowledge):
    fitted = Candidate.of(View.of(table(90, 1)[0], knowledge, None, is_raw=False), 3)
    assert replace(fitted, relatedness=Relatedness(score=1, shortfall=1)).is_useful
    assert not replace(fitted, relatedness=Relatedness(score=1, shortfall=50)).is_useful


def test_readings_have_weights_even_if_each_has_a_new_group_that_is_unsound(knowledge):
    view = View.of(table(90, 1)[0], knowledge, None, is_raw=False)
    sample, prior = view.sample, view.prior.with_free_group()
    fit = _weighed(sample, prior, [start(sample, prior, Shift.NONE)])
    assert fit.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("n_groups", [2, 3])
def test_a_name_grows_less_sure_towards_the_edge_of_its_group_but_stays(n_groups):
    centres = 12 * np.eye(n_groups, 4)
    knowledge = Knowledge(centres, None, np.hypot(1, centres.std(axis=0)))
    model = TransferClustering(knowledge).fit(table(150, 1, centres)[0]).model_
    rows = centres[0] + np.outer(np.linspace(0, 12, 49), [0, 0, 0, 1])

    def sureness(model):
        each = [model.label([row]) for row in rows]
        inside = [it for it in each if not it.outliers[0]]
        assert all(it.labels[0] == 0 and not it.borderline[0] for it in inside)
        return [it.memberships[0, 0] for it in inside]

    assert sureness(model)[0] > 0.95
    assert sureness(model)[-1] == pytest.approx(2 / 3, abs=0.02)
    # A model that was saved at version 3 does as it did.
    stored = model.to_dict() | {"format_version": 3}
    del stored["assigner"]["usual"]
    assert sureness(Model.from_dict(stored))[-1] > 0.9


@pytest.mark.parametrize("scale", [None, np.ones(8)])
def test_centroids_in_standard_units_name_no_raw_rows_but_bear_an_offset_or_one_unit(scale):
    rows, groups = table(300, 1)
    mean, std = rows.mean(axis=0), rows.std(axis=0)
    knowledge, rows = Knowledge((CENTRES - mean) / std, None, scale), (rows - mean) / std
    raw = TransferClustering(knowledge).fit((rows + 4) * np.geomspace(1, 30, 8))
    assert [note.code for note in raw.details_] == ["standard_units"]
    assert not raw.knowledge_used_
    for other in (rows + np.array([3, -3] * 4), rows * ([1000] + [1] * 7)):
        assert (TransferClustering(knowledge).fit(other).labels_ == groups).mean() > 0.85


def test_small_centroids_are_not_taken_for_standard_units():
    rows, groups = load_wine(return_X_y=True)
    fractions, logs = rows / rows.sum(axis=1, keepdims=True), np.log(rows)
    log_ratios = logs - logs.mean(axis=0)
    for source, target in ((fractions, 100 * fractions), (log_ratios, log_ratios + 5)):
        knowledge = Knowledge([source[groups == group].mean(axis=0) for group in range(3)])
        assert (TransferClustering(knowledge).fit(target).labels_ == groups).mean() > 0.85
