import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.papers.protocols import QIAN
from benchmarks.papers.scenarios import real
from benchmarks.papers.scenarios.scenario import UNSCORED, Draw
from benchmarks.papers.scenarios.synthetic import qian_synthetic, rough_synthetic


def numbered(count, classes):
    return real.Table(np.arange(count, dtype=float)[:, None], np.arange(count) % classes, None)


def test_synthetic_targets_have_the_papers_sizes_and_are_fresh_each_time():
    scenarios = qian_synthetic()
    assert [len(each.draws[0].target) for each in scenarios] == [80, 520, 555, 520]
    assert {len(each.draws[0].source) for each in scenarios} == {1000}
    assert len({draw.target.tobytes() for draw in scenarios[0].draws}) == 20


def test_noise_adds_to_the_papers_variances():
    rows = np.vstack([draw.target[draw.truth == 1] for draw in qian_synthetic()[3].draws])
    assert_allclose(rows.mean(axis=0), [11, 13], atol=0.3)
    assert_allclose(rows.var(axis=0), np.array([25, 7]) + 2.5**2, rtol=0.1)


def test_outliers_are_not_scored():
    draw = qian_synthetic()[2].draws[0]
    assert (draw.truth == UNSCORED).sum() == 35
    assert draw.n_clusters == 4
    assert QIAN.score(draw, draw.truth.clip(min=0)) == pytest.approx(1)


def test_one_rough_target_has_fewer_clusters_than_its_source():
    draws = {scenario.name: scenario.draws[0] for scenario in rough_synthetic()}
    assert [name for name, d in draws.items() if d.n_clusters < d.n_source_clusters] == ["T6"]


def test_scaling_keeps_both_sides_in_the_same_units():
    labels = np.arange(2)
    draw = Draw(np.array([[0.0, 7], [4, 7]]), labels, np.array([[4.0, 7], [8, 7]]), labels)
    assert_allclose(draw.in_unit_range().source, [[0, 0], [0.5, 0]])
    assert_allclose(draw.in_unit_range().target, [[0.5, 0], [1, 0]])


def test_each_row_is_a_target_once_and_never_in_its_own_source():
    draws = real.folds(numbered(60, 3))
    assert sorted(np.concatenate([draw.target[:, 0] for draw in draws])) == list(range(60))
    for draw in draws:
        assert len(draw.source) == 54
        assert not np.isin(draw.target, draw.source).any()


def test_textures_come_from_different_halves():
    for draw in real.textures_by_half(numbered(60, 3)):
        assert draw.source.max() < 30 <= draw.target.min()


def test_a_face_and_its_rotations_stay_on_one_side():
    # Flat images, which turning leaves as they are.
    table = numbered(20, 2)
    for draw in real.rotated_faces(table._replace(rows=np.tile(table.rows, 12)), (4, 3)):
        assert (len(draw.source), len(draw.target)) == (48, 12)
        assert abs(draw.source[:, :1] - draw.target[:, 0]).min() > 1


def test_documents_are_read_at_unit_length(tmp_path):
    path = tmp_path / "words.csv"
    path.write_text("a,b,label,site\n3,4,sci,source\n0,0,comp,target\n")
    table = real.read_documents(path)
    assert_allclose(table.rows, [[0.6, 0.8], [0, 0]])
    assert table.labels.tolist() == [1, 0]
    assert table.sites.tolist() == ["source", "target"]
