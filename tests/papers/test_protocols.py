from dataclasses import replace

import numpy as np
import pytest

from benchmarks.papers import studies
from benchmarks.papers.methods import Method
from benchmarks.papers.protocols import AUTO, BAYES, QIAN, ROUGH, compare
from benchmarks.papers.scenarios.synthetic import qian_synthetic, rough_synthetic


def first_draws(scenario, count=2):
    return replace(scenario, draws=scenario.draws[:count])


@pytest.mark.parametrize(
    ("protocol", "name"), [(each, name) for each in (QIAN, ROUGH) for name in each.methods]
)
def test_every_method_runs_at_the_end_of_its_grid(protocol, name):
    if name == "ECM":
        pytest.importorskip("evclust")
    draw, method = rough_synthetic()[0].draws[0], protocol.methods[name]
    # Three copies of each feature, since TSC needs more features than clusters.
    draw = replace(draw, source=np.tile(draw.source, 3), target=np.tile(draw.target, 3))
    trial = protocol.papers_trial(draw, 0)
    settings = {key: values[-1] for key, values in method.grid.items()}
    assert method.applies(trial)
    labels = method.run(trial, **settings)
    assert labels.shape == draw.truth.shape
    assert protocol.score(draw, labels) > 0.2


def test_tuning_takes_each_draws_best_and_the_defaults_get_no_such_help():
    def right_on_one_draw(trial, lucky_seed=None):
        rows = np.arange(len(trial.target))
        return rows // 20 if trial.seed == lucky_seed else rows % 4

    methods = {
        "lucky": Method("lucky", right_on_one_draw, {"lucky_seed": (0, 1)}),
        "unfit": Method("unfit", right_on_one_draw, applies=lambda trial: False),
    }
    found = compare(replace(QIAN, methods=methods), [first_draws(qian_synthetic()[0])])
    assert found.tuned.loc["I", "lucky"] == pytest.approx(1)
    assert found.label_free.loc["I", "lucky"] == pytest.approx(0, abs=1e-9)
    assert "unfit" not in found.tuned
    assert 0.8 < found.tuned.loc["I", BAYES] < 1
    assert found.label_free.loc["I", AUTO] > 0.6


def test_the_sources_labels_do_not_reach_the_label_free_knowledge():
    draw = qian_synthetic()[0].draws[0]
    shuffled = replace(draw, source_truth=np.random.default_rng(0).permutation(draw.source_truth))
    assert QIAN.label_free_trial(draw, 0).knowledge == QIAN.label_free_trial(shuffled, 0).knowledge


@pytest.mark.parametrize("name", ["MEC", "PCM", "STC", "TII-KT-CM"])
def test_the_last_setting_of_a_grid_is_the_label_free_run(name):
    draw, method = qian_synthetic()[0].draws[0], QIAN.methods[name]
    last = method.run(QIAN.papers_trial(draw, 0), **QIAN.settings(method.grid)[-1])
    assert last.tolist() == method.run(QIAN.label_free_trial(draw, 0)).tolist()


def test_a_robustness_curve_varies_each_parameter_of_its_method():
    points = studies.robustness_curves([first_draws(qian_synthetic()[3], 1)])
    distinct = points.groupby(["method", "parameter"])["score"].nunique()
    assert len(distinct) == 5
    assert distinct.min() > 1


def test_random_starts_spread_the_scores(monkeypatch):
    monkeypatch.setattr(studies, "SEEDED_SETTINGS", {"RMCM2": {}})
    assert studies.seed_spread([rough_synthetic()[1]])["deviation"].item() > 0.01
