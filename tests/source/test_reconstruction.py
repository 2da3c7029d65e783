import numpy as np
import pytest

from benchmarks.reconstruction import SCENARIOS, errors, from_other_rows, guarded, unguarded


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_steps_that_rebuild_a_record_from_plain_centroids_fail_on_the_defaults(scenario):
    assert errors(scenario, unguarded, 15).max() < 1e-9

    found = errors(scenario, guarded, 15)
    blind = errors(scenario._replace(rebuild=from_other_rows), unguarded, 15)
    assert found.min() > 0.1
    assert np.median(found) > 0.8 * np.median(blind)
