import numpy as np
import pandas as pd
import pytest

from centroshare_core.errors import InputError, WithheldWarning
from centroshare_core.source import extract, extract_knowledge

BOUNDS = {"a": (0, 60), "b": (20, 70), "c": (10, 60)}


def test_the_release_states_its_budget_and_ignores_a_seed(frame):
    first, second = (
        extract(frame, 1, epsilon=1, bounds=BOUNDS, random_state=0).knowledge for _ in range(2)
    )
    assert first.privacy == {"epsilon": 1, "delta": 1e-6}
    assert first != second


@pytest.mark.parametrize(
    "how",
    [
        {"bounds": {"C": (10, 35), "a": (0, 60)}},
        {"bounds": [(0, 60), (10, 35)], "ignore": ["b"]},
        {"bounds": [(10, 35), (0, 60)], "columns": ["c", "a"]},
    ],
    ids=str,
)
def test_bounds_reach_their_columns(frame, how):
    knowledge = extract_knowledge(frame, labels="kind", names=["top", "low"], epsilon=1e4, **how)
    assert (knowledge.features, knowledge.cluster_names) == (("a", "c"), ("top", "low"))
    np.testing.assert_allclose(knowledge.centroids, [[40, 35], [20, 30]], atol=1)


@pytest.mark.parametrize("bounds", [(0, 500), dict.fromkeys("xyz", (0, 500))], ids=str)
def test_the_contents_choose_neither_columns_nor_transforms(bounds):
    skewed = np.random.default_rng(0).lognormal(sigma=1.5, size=200)
    frame = pd.DataFrame({"x": np.arange(200), "y": np.nan, "z": skewed})
    knowledge = extract_knowledge(frame, 1, epsilon=1, bounds=bounds)
    assert (knowledge.features, knowledge.log_knees) == (("x", "y", "z"), None)


def test_only_listed_groups_are_named_and_an_empty_one_is_withheld(frame):
    with pytest.warns(WithheldWarning, match="'nobody'"):
        knowledge = extract_knowledge(
            frame, labels=frame.kind, names=["nobody", "mid"], epsilon=1e4, bounds=(0, 70)
        )
    assert knowledge.cluster_names == ("mid",)


def test_a_table_too_small_for_the_guards_raises_nothing(frame):
    extraction = extract(frame[:2], 3, names=["x", "y", "z"], epsilon=1, bounds=BOUNDS)
    assert extraction.knowledge.cluster_names[0] == "x"


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ({"bounds": None}, "bounds"),
        ({"bounds": {"height": (0, 1)}}, "bounds"),
        ({"bounds": {"a": (1, 0)}}, "bounds"),
        ({"bounds": {"a": 5}}, "bounds"),
        ({"bounds": {"a": (0, 1)}, "columns": ["a", "b"]}, "bounds"),
        ({"bounds": [(0, 1)] * 7}, "bounds"),
        ({"n_clusters": "auto"}, "n_clusters"),
        ({"n_clusters": None}, "n_clusters"),
        ({"n_clusters": None, "labels": "kind"}, "names"),
        ({"categorical": ["kind"]}, "categorical"),
        ({"method": "fcm"}, "method"),
        ({"min_group_size": 20}, "min_group_size"),
        ({"epsilon": 0}, "epsilon"),
    ],
)
def test_what_cannot_be_private_is_refused(frame, arguments, field):
    with pytest.raises(InputError) as refusal:
        extract_knowledge(frame, **{"n_clusters": 3, "epsilon": 1, "bounds": BOUNDS, **arguments})
    assert refusal.value.field == field
