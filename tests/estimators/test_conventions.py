import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from centroshare import InputError, Knowledge, Model, TransferClustering
from centroshare_core.tables.features import as_features
from tests import samples
from tests.public_estimators import ESTIMATORS

KNOWLEDGE = Knowledge(samples.CENTRES, samples.FEATURES, [4.2, 8.2, 4.8], samples.NAMES)


def build(name):
    cls = ESTIMATORS[name]
    knowledge = {"knowledge": KNOWLEDGE} if hasattr(cls, "knowledge") else {}
    brief = {"generations": 5} if name == "de-trc" else {}
    return cls(n_clusters=3, random_state=0, **knowledge, **brief)


def with_own_source(cls):
    """The checks bring data of every width, and knowledge has only one. So make it to fit."""

    def fit(self, X, y=None):
        rows = as_features(X)
        count = min(self.n_clusters, len(rows.values))
        self._made = Knowledge(np.nan_to_num(rows.values[:count]), rows.names)
        return cls.fit(self, X)

    checked = type(f"Checked{cls.__name__}", (cls,), {"fit": fit, "__module__": __name__})
    checked._sources = lambda self: [self._made]
    globals()[checked.__name__] = checked
    return checked


CHECKED = {
    name: with_own_source(cls) if cls.needs_knowledge else cls for name, cls in ESTIMATORS.items()
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learns_checks(name):
    brief = {"generations": 2, "population": 4} if name == "de-trc" else {}
    results = check_estimator(CHECKED[name](n_clusters=2, **brief), on_fail=None)
    failed = {
        each["check_name"]: str(each["exception"]) for each in results if each["status"] == "failed"
    }
    assert failed == {}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_in_a_pipeline_and_as_a_saved_model(name, tmp_path):
    frame = pd.DataFrame(samples.rows(), columns=samples.FEATURES)
    pipeline = make_pipeline(SimpleImputer().set_output(transform="pandas"), build(name))
    labels = pipeline.fit_predict(frame)
    assert len(set(zip(labels, samples.groups(), strict=True))) == len(set(labels)) == 3

    pipeline[-1].model_.save(tmp_path / "model.json")
    later = pd.DataFrame(samples.rows(seed=1), columns=samples.FEATURES)
    assigned = Model.load(tmp_path / "model.json").assign(later.iloc[:, ::-1].assign(who="x"))
    assert assigned.labels.tolist() == pipeline.predict(later).tolist() == labels.tolist()
    assert assigned.memberships == pytest.approx(pipeline.predict_proba(later))


def test_the_input_is_not_changed():
    rows = samples.rows()
    rows[0, 0] = np.nan
    copy = rows.copy()
    TransferClustering(KNOWLEDGE).fit(rows).predict(rows)
    assert np.array_equal(rows, copy, equal_nan=True)


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"format_version": 22}', b'{"centres": 1}'])
def test_a_file_that_is_no_model_or_knowledge_is_explained(tmp_path, damage):
    (path := tmp_path / "file.json").write_bytes(damage)
    for kind in (Model, Knowledge):
        with pytest.raises(
            InputError, match="newer format" if b"2" in damage else "not a centroshare"
        ):
            kind.load(path)
