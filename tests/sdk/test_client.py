import pickle

import numpy as np
import pandas as pd
import pytest

import centroshare
from centroshare import (
    AccessDenied,
    CentroshareError,
    Client,
    Conflict,
    InputError,
    InvalidRequest,
    JobFailed,
    Knowledge,
    NotFound,
    Unreachable,
    WaitTimeout,
)
from centroshare.profiles import Login, find_login, profiles_path, write_profiles
from tests import samples
from tests.deployments import free_port
from tests.sdk.recording import relay

KNOWLEDGE = Knowledge(samples.CENTRES, samples.FEATURES, [4.2, 8.2, 4.8], samples.NAMES)


def test_only_features_leave_the_machine_and_the_result_joins_the_whole_table(deployment, org):
    table = pd.DataFrame(samples.rows(), columns=samples.FEATURES)
    table = table.assign(
        patient="Secret Name", income=987654.25, kind=["secret-kind", "b", "c"] * 10
    )
    with relay(deployment.url) as wire, Client(wire.url, org.key) as client:
        result = client.cluster(table, client.publish(KNOWLEDGE, "shapes"), truth="kind", seed=0)
    assert np.float64(table["width"][0]).tobytes() in wire.sent
    for secret in (b"Secret", b"secret-kind", np.float64(987654.25).tobytes()):
        assert secret not in wire.sent

    joined = result.to_frame()
    assert joined[table.columns].equals(table)
    assert joined["cluster_name"].tolist() == samples.NAMES * 10
    assert result.scores.ari == 1
    local = centroshare.cluster(table, KNOWLEDGE, truth="kind", seed=0)
    assert (local.notes, local.summary) == (result.notes, result.summary)
    assert np.array_equal(local.memberships, result.memberships)
    assert org.client.result(result.job_id).to_frame(table).equals(joined)
    assert "30 rows in 3 groups" in result._repr_html_()


def test_categories_and_codes_reach_the_jobs_model(org):
    table = pd.DataFrame({"size": samples.rows(60)[:, 0], "colour": ["red", "green", "blue"] * 20})
    knowledge = centroshare.extract_knowledge(table, 3, categorical=["colour"], random_state=0)
    job = org.client.submit(table, org.client.publish(knowledge, "k"), missing={"size": [-1]})
    result = org.client.result(org.client.wait(job))
    assigned = result.model.assign(pd.DataFrame({"size": [-1], "colour": ["green"]}))
    assert assigned.labels[0] == result.labels[1]
    assert assigned.values_used[0] == 3


def test_memberships_match_the_local_function(org):
    published = org.client.publish(KNOWLEDGE, "shapes")
    rows = samples.rows()
    rows[0, 0] = np.nan
    expected = centroshare.source_memberships(KNOWLEDGE, rows, m=1.5)
    assert np.array_equal(org.client.memberships(published, rows, m=1.5), expected)


def test_a_lost_reply_is_retried_only_where_that_is_safe(deployment, org):
    with relay(deployment.url) as wire, Client(wire.url, org.key) as client:
        wire.lose = 1
        assert client.publish(KNOWLEDGE, "shapes").version == 1
        wire.lose = 1
        job = client.submit(samples.rows(), n_clusters=3)
        assert wire.sent.count(b"POST /jobs") == 2
        assert [each.id for each in client.list_jobs()] == [job.id]
        wire.lose = 1
        with pytest.raises(Unreachable):
            client.keys.create()
        assert wire.sent.count(b"POST /keys") == 1


def test_each_failure_has_its_exception(deployment, org):
    client = org.client
    with pytest.raises(InvalidRequest) as refused:
        client.submit(samples.rows(), algorithm="fcm", n_clusters=3, params={"m": 1})
    assert (refused.value.field, refused.value.code) == ("params.m", "invalid_input")
    assert isinstance(pickle.loads(pickle.dumps(refused.value)), ValueError)
    with pytest.raises(AccessDenied):
        deployment.client("wrong").whoami()
    with pytest.raises(NotFound):
        client.job("..")
    with pytest.raises(InputError, match="params="):
        client.submit(samples.rows(), gamma=1)
    with pytest.raises(InputError, match="never rows"):
        client.publish(samples.rows(), "rows")

    job_id = samples.submit(org, samples.endless_job())
    with pytest.raises(WaitTimeout):
        client.wait(job_id, timeout=0)
    with pytest.raises(Conflict):
        client.result(job_id)
    client.cancel(job_id)
    with pytest.raises(JobFailed, match="cancelled"):
        client.wait(job_id)
    with Client(f"http://127.0.0.1:{free_port()}", "key", retry_seconds=0) as nowhere:  # noqa: SIM117
        with pytest.raises(CentroshareError, match="Cannot reach"):
            nowhere.whoami()


@pytest.mark.parametrize(
    "host", ["example.invalid", "127.0.0.1.invalid", "localhost@example.invalid"]
)
def test_plain_http_is_only_for_this_machine(host):
    """Making a client sends nothing."""
    with pytest.raises(InputError, match="plain HTTP"):
        Client(f"http://{host}", "key")
    Client(f"http://{host}", "key", allow_http=True).close()
    Client(f"https://{host}", "key").close()


def test_a_proxy_never_sees_plain_traffic_for_this_machine(deployment, org, monkeypatch):
    with relay(deployment.url) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        assert deployment.client(org.key).whoami().name == org.name
    assert proxy.sent == b""


def test_a_saved_key_is_private_and_goes_only_to_its_own_url(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    saved = Login("https://one.invalid", "saved-key")
    write_profiles({"default": saved})
    assert profiles_path().stat().st_mode & 0o777 == 0o600
    assert find_login() == saved
    with pytest.raises(InputError, match="api_key"):
        find_login("https://two.invalid")
