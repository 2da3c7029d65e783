import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from centroshare_core.source import SharedValue, extract


def test_the_disclosure_check_agrees_with_the_rows(frame):
    frame = frame[:150].assign(smoker=[1] * 60 + [0, 1] * 45)
    extraction = extract(frame, labels="kind", subcentroids=False)
    knowledge, check = extraction.knowledge, extraction.disclosure
    rows = frame.drop(columns="kind") / knowledge.scale

    assert check.smallest_group == 30
    assert check.shared_values == (SharedValue("low", "smoker", 1.0),)
    nearest = cdist(knowledge.centroids / knowledge.scale, rows).min(axis=1)
    assert [each.distance for each in check.nearest_records] == pytest.approx(nearest, abs=1e-4)
    moves = [
        np.abs(np.delete(group, row, axis=0).mean(axis=0) - group.mean(axis=0)).max()
        for group in np.split(rows.to_numpy(), [60, 120])
        for row in range(len(group))
    ]
    assert check.largest_influence.shift == pytest.approx(max(moves), rel=0.01)


def test_profiles_say_what_sets_each_cluster_apart(frame):
    profile = extract(frame[:170], labels="kind").profiles[1]
    assert (profile.name, profile.size) == ("mid", 60)
    assert [(t.feature, t.direction) for t in profile.traits] == [("b", "lower"), ("c", "lower")]
    assert profile.traits[0].value == pytest.approx(40, abs=0.5)


def test_a_withheld_or_constant_column_describes_no_group(frame):
    frame = frame[:132].assign(same=7.0)
    frame.loc[60:119, "c"] = np.nan
    profiles = extract(frame, labels="kind").profiles
    assert [{trait.feature for trait in each.traits} for each in profiles[:2]] == [
        {"a", "b", "c"},
        {"a", "b"},
    ]


def test_the_local_parts_are_plain_json(frame):
    frame.loc[::3, "a"] = np.nan
    for extraction in (extract(frame, 3), extract(np.ones((20, 2)), 1)):
        parts = [asdict(part) for part in (extraction.disclosure, *extraction.profiles)]
        assert json.loads(json.dumps(parts, allow_nan=False))[0]["smallest_group"] >= 20
