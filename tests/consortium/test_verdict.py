import json
import pickle

import numpy as np
import pandas as pd
import pytest

from centroshare import FCM, InputError, Knowledge, Model, TransferClustering, cluster, model_of
from centroshare.cli import main

CENTRES = np.random.default_rng(0).normal(0, 5, size=(4, 6))
COLUMNS = list("uvwxyz")
KNOWLEDGE = Knowledge(CENTRES[:3], COLUMNS, np.hypot(1, CENTRES[:3].std(axis=0)), list("abc"))


def batch(seed, shares=(0.4, 0.3, 0.3, 0), n_rows=100):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(CENTRES[rng.choice(4, n_rows, p=shares)]), columns=COLUMNS)


@pytest.fixture(scope="module", params=[TransferClustering(KNOWLEDGE), FCM(3, random_state=0)])
def model(request):
    return request.param.fit(batch(0, n_rows=300)).model_


def test_fresh_rows_seldom_raise_an_alarm():
    # One model's alarms go together, as they share its luck, so the rate is taken over several.
    models = [TransferClustering(KNOWLEDGE).fit(batch(s, n_rows=200)).model_ for s in range(10)]
    assert sum(models[s % 10].assign(batch(s)).verdict.changed for s in range(10, 110)) <= 5


def test_the_size_of_a_batch_raises_no_alarm(model):
    for n_rows in (1, 20_000):
        assert not model.assign(batch(1, n_rows=n_rows)).verdict.changed


def test_each_change_gets_its_own_verdict(model):
    rows = batch(1)
    shifted = model.assign(rows.assign(w=rows["w"] + rows["w"].std())).verdict
    assert (shifted.kind, shifted.columns) == ("shifted_columns", ["w"])
    swapped = model.assign(rows.rename(columns={"u": "z", "z": "u"})).verdict
    assert set(swapped.columns[:2]) == {"u", "z"}
    assert model.assign(batch(1, (0.3, 0.3, 0.2, 0.2))).verdict.kind == "unfit_rows"
    assert model.assign(batch(1, (0.8, 0.1, 0.1, 0))).verdict.kind == "changed_shares"


def test_a_few_missing_values_raise_no_alarm(model):
    rows = batch(2).mask(np.random.default_rng(0).random((100, 6)) < 0.05)
    assert model.assign(rows).verdict.kind == "unchanged"


def test_a_column_that_fails_midway_is_named(model):
    rows = batch(2)
    rows.loc[40:, "v"] = np.nan
    verdict = model.assign(rows).verdict
    assert (verdict.changed, verdict.columns) == (True, ["v"])


def test_a_model_that_has_seen_no_rows_gives_no_verdict():
    assert model_of(KNOWLEDGE).assign(batch(1)).verdict is None


def test_a_script_gets_the_verdict_from_a_saved_model(model, tmp_path, capsys):
    saved, table = str(tmp_path / "model.json"), str(tmp_path / "batch.csv")
    model.save(saved)
    assert Model.load(saved).assign(batch(3)).shares == model.assign(batch(3)).shares
    for rows, code, kind in ((batch(3), 0, "unchanged"), (batch(3) + 3, 9, "shifted_columns")):
        rows.to_csv(table, index=False)
        assert main(["assign", table, "--model", saved, "--check", "--json"]) == code
        assert json.loads(capsys.readouterr().out)["verdict"]["kind"] == kind


@pytest.mark.parametrize("options", [{}, {"missing": {"2": [7]}}, {"ignore": ["1"]}])
def test_an_array_is_read_as_a_list_of_its_rows_is(options):
    model = cluster(batch(0).to_numpy(), n_clusters=3, seed=0, **options).model
    rows = batch(1, n_rows=4).to_numpy(copy=True)
    rows[0, 1], rows[1, 2] = 7, np.nan
    np.testing.assert_array_equal(model.read(rows).values, model.read(rows.tolist()).values)
    assert pickle.loads(pickle.dumps(model.assign(rows))).shares == model.assign(rows).shares
    rows[2, 3] = -np.inf
    with pytest.raises(InputError, match="row 3, column 4 is infinite"):
        model.assign(rows)
