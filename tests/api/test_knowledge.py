from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from centroshare import Knowledge
from tests import samples
from tests.deployments import eventually
from tests.samples import problem, publish


def uses(org, reference):
    """The statuses of a job and of a request for Ũ."""
    job = org.http.post("/jobs", json=samples.job(knowledge_id=reference))
    shares = org.http.post(f"/knowledge/{reference}/memberships", json={"data": [[1, 2, 3]]})
    return job.status_code, shares.status_code


def test_knowledge_comes_back_as_it_was_published(org):
    published = publish(org, description="Three shapes")
    fetched = org.http.get(f"/knowledge/{published['id']}").json()
    assert {name: fetched[name] for name in samples.KNOWLEDGE} == samples.KNOWLEDGE
    assert (fetched["description"], fetched["shared_with"]) == ("Three shapes", [])


def test_readers_may_use_but_not_manage_or_see_each_other(org, new_org):
    reader, other = new_org(), new_org()
    knowledge_id = publish(org, shared_with=[reader.name, other.name])["id"]
    path = f"/knowledge/{knowledge_id}"
    assert uses(reader, knowledge_id) == (202, 200)
    assert other.name not in reader.http.get(path).text
    assert reader.http.delete(path).status_code == 403
    assert reader.http.get(f"{path}/export").status_code == 403
    assert reader.http.post(f"{path}/grants", json={"org": "*"}).status_code == 403


@pytest.mark.parametrize("everyone", ["*", ["*"]])
def test_a_star_shares_with_organisations_made_later(org, new_org, everyone):
    published = publish(org, shared_with=everyone)
    late = new_org()
    assert published["id"] in [each.id for each in late.client.list_knowledge()]
    reply = org.http.delete(f"/knowledge/{published['id']}/grants/{late.name}")
    assert problem(reply) == (409, "conflict", None)
    org.client.revoke(published["id"], "*")
    assert uses(late, published["id"]) == (404, 404)


def test_a_name_counts_versions_and_never_reuses_one(org):
    first, second = publish(org), publish(org, scale=[1, 1, 1])
    assert first["hash"] != second["hash"]
    assert org.client.describe_knowledge(f"{org.name}/shapes").id == second["id"]
    assert org.client.describe_knowledge(f"{org.name}/shapes@1").id == first["id"]
    org.client.delete_knowledge(second["id"])
    third = publish(org)
    assert (third["version"], third["hash"]) == (3, first["hash"])
    for version in (0, 2, 4):
        reply = org.http.get("/knowledge", params={"reference": f"{org.name}/shapes@{version}"})
        assert reply.status_code == 404


def test_revoking_closes_every_version_at_once(org, new_org):
    reader = new_org()
    old, new = publish(org, shared_with=[reader.name])["id"], publish(org)["id"]
    assert uses(reader, new) == (404, 404)
    org.client.grant(new, reader.name)
    assert uses(reader, new) == (202, 200)
    org.client.revoke(new, reader.name)
    assert uses(reader, new) == uses(reader, old) == (404, 404)
    assert org.name not in reader.http.get("/knowledge").text


def test_an_accepted_job_outlives_its_knowledge(org):
    knowledge_id = publish(org)["id"]
    job_id = samples.submit(org, samples.job(knowledge_id=knowledge_id))
    org.client.delete_knowledge(knowledge_id)
    assert samples.ended(org, job_id)["status"] == "succeeded"


def test_expired_knowledge_cannot_be_used(org, new_org):
    reader, expiry = new_org(), datetime.now(UTC) + timedelta(seconds=1.5)
    knowledge_id = publish(org, shared_with=[reader.name], expires_at=expiry.isoformat())["id"]
    eventually(lambda: datetime.now(UTC) > expiry)
    assert uses(reader, knowledge_id) == (404, 404)
    assert uses(org, knowledge_id) == (410, 410)


def test_the_privacy_budget_adds_up_over_different_releases_even_deleted_ones(org):
    def release(shift, **privacy):
        centroids = (samples.CENTRES + shift).tolist()
        return publish(org, centroids=centroids, privacy=privacy)

    org.client.delete_knowledge(release(0, epsilon=1, delta=1e-6)["id"])
    release(1, epsilon=0.5)
    spent = {"epsilon": 1.5, "delta": 1e-6, "releases_without_guarantee": 0}
    assert release(1, epsilon=0.5)["privacy_spent"] == spent
    assert release(2)["privacy_spent"] == spent | {"releases_without_guarantee": 1}


def test_memberships_follow_the_rule_and_ignore_the_other_rows(org):
    path, rows = f"/knowledge/{publish(org)['id']}/memberships", samples.rows(6)

    def ask(rows, **options):
        reply = org.http.post(path, json={"data": rows.tolist(), **options})
        return np.array(reply.raise_for_status().json()["memberships"])

    distances = (((rows[:, None] - samples.CENTRES) / samples.KNOWLEDGE["scale"]) ** 2).sum(axis=2)
    for weights, options in (
        (1 / distances, {}),
        (np.exp(-distances / 2), {"rule": "mec", "beta": 2}),
    ):
        assert ask(rows, **options) == pytest.approx(weights / weights.sum(axis=1, keepdims=True))
    assert ask(rows[:1]).tolist() == ask(rows)[:1].tolist()
    assert ask(rows[:, ::-1], features=samples.FEATURES[::-1]) == pytest.approx(ask(rows))


def test_large_knowledge_works_as_small_knowledge_does(org, tmp_path):
    centroids = np.random.default_rng(0).normal(size=(8, 2000))
    published = org.client.publish(Knowledge(centroids), "wide")
    org.client.export_knowledge(published, tmp_path / "wide.json")
    assert (
        org.client.knowledge(published)
        == Knowledge.load(tmp_path / "wide.json")
        == Knowledge(centroids)
    )
    assert np.array_equal(org.client.memberships(published, centroids), np.eye(8))
    assert org.client.cluster(centroids, published).labels.tolist() == list(range(8))


def test_subcentroids_are_published_exported_and_counted(org, tmp_path):
    knowledge = Knowledge([[0, 0], [9, 9]], subcentroids=[[], [[8, 9], [10, 9]]])
    published = org.client.publish(knowledge, "parts")
    org.client.export_knowledge(published, tmp_path / "parts.json")
    assert org.client.knowledge(published) == Knowledge.load(tmp_path / "parts.json") == knowledge
    assert '"format_version": 2' in (tmp_path / "parts.json").read_text()

    body = {"name": "many", "centroids": [[0]], "subcentroids": [[[0]] * 1001]}
    assert "past the limit of 1,000" in org.http.post("/knowledge", json=body).text


def test_names_stay_text(org):
    name = "../a/b?c#d *:<i>[red]é"
    published = publish(org, name=name)
    assert org.client.describe_knowledge(f"{org.name}/{name}").id == published["id"]
