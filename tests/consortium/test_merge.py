import json
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from centroshare import (
    InputError,
    Knowledge,
    WithheldWarning,
    cluster,
    extract_knowledge,
    merge_knowledge,
)
from centroshare.cli import main
from centroshare_core.consortium.merging import merge
from tests.documents import ROOT

PENGUINS = ROOT / "examples" / "penguins"
NAMES, COLUMNS = np.array(list("abcde")), np.array([f"x{n}" for n in range(8)])
CENTRES = np.random.default_rng(0).normal(50, 4, size=(5, 8))


def site(groups=range(5), shift=0.0, named=True, centres=CENTRES, **fields):
    groups = list(groups)
    noise = np.random.default_rng(groups).normal(0, 0.1, size=(len(groups), 8))
    centroids = centres[groups] + noise + shift
    scale = np.sqrt(1 + centroids.var(axis=0))
    return Knowledge(centroids, COLUMNS, scale, NAMES[groups] if named else None, **fields)


def stranger():
    return site(centres=np.random.default_rng(3).normal(50, 4, size=(5, 8)))


def by_name(knowledge):
    frame = pd.DataFrame(knowledge.centroids, knowledge.cluster_names, knowledge.features)
    return frame.sort_index().sort_index(axis=1).to_numpy()


def test_a_group_of_one_site_is_kept_without_that_site_s_shift():
    merged = merge_knowledge([site([0, 1, 2, 3], 3), site([4, 2, 1, 0], -3)])
    assert by_name(merged) == pytest.approx(CENTRES, abs=0.5)


def test_the_order_of_the_sources_changes_nothing():
    sources = [site([0, 1, 2], 1, False), site([2, 1, 3], -2), site([3, 4, 0, 1], 2, False)]
    assert len({merge_knowledge(order).hash for order in permutations(sources)}) == 1


def test_unnamed_groups_pair_by_position_under_a_shift_larger_than_their_gaps():
    sources = [site([0, 1, 2, 3], 0, False), site([4, 2, 0, 1], 9, False)]
    one, other = merge(sources, shift=True).members.values()
    ours, theirs = list(one.groups.values()), list(other.groups.values())
    assert theirs[1:] == [ours[2], ours[0], ours[1]]
    assert theirs[0] not in ours


def test_unnamed_groups_take_the_names_of_their_partners():
    members = merge([site([3, 0, 2], 2, named=False), site()]).members
    assert list(members[0].groups.values()) == ["d", "a", "c"]


def test_sources_may_differ_in_columns_units_and_transforms():
    narrow = site().select(np.arange(6)[::-1])
    factors = np.array([1000, 2.2, 1, 1, 1, 1, 1, 1])
    converted = site().mapped(lambda each: each * factors, scale=site().scale * factors)
    logged = replace(site(), log_knees=np.full(8, 5.0), scale=site().scale / 50)
    merged = merge([narrow, converted, logged, site([4, 3, 2, 1, 0])])
    assert by_name(merged.knowledge) == pytest.approx(CENTRES, abs=0.4)
    assert merged.knowledge.scale == pytest.approx(site().scale, rel=0.2)
    told = {note.message: note.columns for note in merged.notes}
    assert told["Converted 'x0' of source 2 to the others' unit: multiplied it by 0.001."] == (
        "x0",
    )


def test_a_name_with_two_meanings_is_told_and_outvoted():
    swapped = replace(site(shift=1), cluster_names=list("bacde"))
    with pytest.warns(WithheldWarning, match="'[ab]' means two things: in source 3 it lies where"):
        merged = merge_knowledge([site(), site(shift=-1), swapped])
    assert by_name(merged) == pytest.approx(CENTRES, abs=0.5)


def doubts(*sources, **options):
    notes = merge(sources, **options).notes
    return [(note.code, note.message) for note in notes if note.severity == "doubt"]


def laid_out(centroids):
    """With groups of unit spread."""
    centroids = np.asarray(centroids, dtype=float)
    return Knowledge(centroids, None, np.hypot(1, centroids.std(axis=0)), NAMES[: len(centroids)])


def test_of_two_sites_either_may_have_the_names_wrong():
    swapped = replace(site(shift=1), cluster_names=list("bacde"))
    for others in ([site()], [site(), site([0])]):  # A site with one group has no vote.
        assert [code for code, _ in doubts(swapped, *others)] == ["name_clash"] * 2
    with pytest.raises(InputError, match="neither has a majority"):
        merge([site([0, 1]), replace(site([0, 1]), cluster_names=["b", "a"])])


def test_a_tie_outvotes_no_site():
    swapped = [replace(site(shift=shift), cluster_names=list("bacde")) for shift in (2, 3)]
    assert {code for code, _ in doubts(site(), site(shift=1), *swapped)} == {"name_clash"}
    most = doubts(site(), site(shift=1), site(shift=-1), *swapped)
    assert [code for code, _ in most] == ["name_outvoted"] * 4


def test_the_name_of_a_lone_group_is_checked_if_the_sites_measure_alike():
    misnamed = replace(site([1]), cluster_names=["a"])
    ((code, message),) = doubts(site(), site([4, 3, 2, 1, 0]), misnamed, shift=False)
    assert code == "name_outvoted"
    assert "in source 3 it lies where the others have 'b'" in message


@pytest.mark.parametrize(("distance", "is_doubted"), [(2, False), (6, True)])
def test_a_group_that_moved_further_than_the_groups_lie_apart_is_another_thing(
    distance, is_doubted
):
    corners = np.vstack([np.zeros(4), 4 * np.eye(3, 4)])
    moved = corners + np.outer([0, 0, 0, 1], [0, 0, 0, distance])
    assert bool(doubts(*map(laid_out, (corners, corners + 0.5, moved)))) == is_doubted


def test_two_names_for_one_group_are_told():
    corners = np.vstack([np.zeros(3), 8 * np.eye(3)])
    ((code, message),) = doubts(*map(laid_out, (corners, corners + 1, corners[[0, 1, 2, 0]])))
    assert code == "name_outvoted"
    assert message.startswith("'d' means two things: in source 3 it lies where the others have 'a'")


@pytest.mark.parametrize("distance", [30, 40, 80])
def test_a_far_group_is_not_said_to_lie_on_the_one_that_is_nearest(distance):
    corners = 50 + np.vstack([np.zeros(3), 10 * np.eye(3)])
    moved = corners + np.outer([0, 0, 0, 1], [0, 0, distance])
    ((_, message),) = doubts(laid_out(corners), laid_out(moved))
    assert message.endswith("it lies far from where the others have it.")


def test_a_wild_group_at_a_site_with_two_does_not_move_the_others():
    wild = CENTRES + np.outer(NAMES == "b", [200, 0, 0, 0, 0, 0, 0, 0])
    merged = merge([site(), site(shift=0.1), site([0, 1], centres=wild)])
    assert "doubt" in [note.severity for note in merged.notes]
    assert by_name(merged.knowledge) == pytest.approx(CENTRES, abs=0.5)


def test_groups_that_crowd_together_keep_their_names():
    assert not doubts(*map(laid_out, (CENTRES, CENTRES + 1, 50 + (CENTRES - 50) / 3)))


def test_a_site_whose_groups_do_not_differ_is_left_out():
    ((code, _),) = doubts(*map(laid_out, (CENTRES, CENTRES + 1, np.full((5, 8), 50))))
    assert code == "source_left_out"


def test_a_name_far_from_every_group_is_outvoted():
    moved = CENTRES + np.outer(NAMES == "c", [9, -9] * 4)
    ((code, message),) = doubts(site(), site(shift=1), site(centres=moved))
    assert code == "name_outvoted"
    assert message.startswith("'c' means two things: in source 3 it lies far from")


@pytest.mark.parametrize("n_columns", [2, 4, 20, 500])
def test_groups_that_all_drift_keep_their_names(n_columns):
    rng = np.random.default_rng(0)
    centres = rng.normal(50, 8, size=(5, n_columns))
    drifted = [rng.normal(centres) + rng.normal(size=n_columns) for _ in range(4)]
    assert not doubts(*map(laid_out, drifted))


def test_a_source_that_fits_no_other_is_left_out():
    good = [site(), site(shift=1)]
    with pytest.warns(WithheldWarning, match="Left out source 1"):
        assert merge_knowledge([stranger(), *good]) == merge_knowledge(good)
    with pytest.raises(InputError, match="neither has a majority"):
        merge_knowledge([stranger(), site()])


@pytest.mark.parametrize(
    ("one", "other", "weakest"),
    [
        ({"min_group_size": 50}, {"min_group_size": 10}, {"min_group_size": 10}),
        ({"epsilon": 1, "delta": 1e-6}, {"epsilon": 4, "delta": 0}, {"epsilon": 4, "delta": 1e-6}),
        ({"epsilon": 1, "delta": 0}, {"min_group_size": 20}, {}),
        ({"min_group_size": 10, "max_auc": 0.75}, {"min_group_size": 20}, {"min_group_size": 10}),
        ({"max_auc": 0.75}, {"max_auc": 1}, {"max_auc": 1}),
        ({"epsilon": 1, "delta": 0}, {}, {}),
    ],
)
def test_the_weakest_privacy_declaration_is_kept(one, other, weakest):
    assert merge_knowledge([site(privacy=one), site(shift=1, privacy=other)]).privacy == weakest


def test_a_merge_of_a_merge_still_records_every_source():
    sources = [site(shift=shift) for shift in range(3)]
    first = merge_knowledge(sources[:2])
    hashes = {each.hash for each in [*sources, first]}
    assert set(merge_knowledge([first, sources[2]]).merged_from) == hashes


def test_a_job_merges_its_sources_and_names_them_by_reference():
    groups = np.arange(100) % 5
    rows = pd.DataFrame(np.random.default_rng(1).normal(CENTRES[groups]), columns=COLUMNS)
    sources = [site([0, 1, 2]).select(np.arange(7)), stranger(), site([1, 2, 3, 4], 1)]
    origins = [
        {"hash": s.hash, "reference": f"{o}/k@1"} for s, o in zip(sources, "xyz", strict=True)
    ]
    result = cluster(rows, sources, origins=origins, seed=0)
    assert (result.to_frame()["cluster_name"] == NAMES[groups]).mean() >= 0.98
    assert [source.weight for source in result.sources] == [0.5, 0, 0.5]
    assert result.summary.startswith("Used the knowledge of x/k@1 and z/k@1")
    assert any(note.startswith("Left out y/k@1") for note in result.notes)
    assert np.array_equal(cluster(rows, sources[::-1], seed=0).memberships, result.memberships)


def test_two_islands_name_all_three_species(tmp_path, capsys):
    files = [str(tmp_path / f"{name}.json") for name in ("biscoe", "dream", "both")]
    birds = pd.concat(map(pd.read_csv, sorted(PENGUINS.glob("*.csv"))), ignore_index=True)
    for island, file in zip(("Biscoe", "Dream"), files, strict=False):
        own = birds[birds["island"] == island]
        extract_knowledge(own, labels="species", ignore=["year"]).save(file)
    assert main(["merge", *files[:2], "-o", files[2], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["groups"][files[1]]["Chinstrap"] == "Chinstrap"
    for knowledge in (files[:2], files[2]):
        named = cluster(birds, knowledge, seed=0).to_frame()
        is_right = named["cluster_name"] == named["species"]
        assert is_right.groupby(named["species"]).mean().min() >= 0.9
