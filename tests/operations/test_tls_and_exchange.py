"""A second deployment, with TLS on its API and its Redis, takes knowledge from the first."""

import json

import jsonschema
import pytest
import trustme

from centroshare import InputError, InvalidRequest, Knowledge, Unreachable
from centroshare_schemas.knowledge import KnowledgeFile
from tests import samples
from tests.deployments import RedisServer, Server, free_port
from tests.documents import ROOT
from tests.samples import problem

SCHEMA = json.loads((ROOT / "docs" / "knowledge-file.schema.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def abroad(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("abroad"), trustme.CA()
    ca, both, port = folder / "ca.pem", folder / "server.pem", free_port()
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(both)
    tls = ["--tls-port", port, "--tls-cert-file", both, "--tls-key-file", both]
    with RedisServer(folder, *tls, "--tls-auth-clients", "no") as redis:
        password = redis.url.partition("@")[0].removeprefix("redis://")
        url = f"rediss://{password}@127.0.0.1:{port}/0?ssl_ca_certs={ca}"
        flags = ("--tls-cert", both, "--tls-key", both)
        with Server(folder, *flags, redis_url=url, limits__max_epsilon=2) as server:
            server.ca_file = ca
            yield server


@pytest.fixture
def importer(abroad):
    return abroad.client(abroad.new_org().key, ca_file=abroad.ca_file)


@pytest.fixture
def exported(org, tmp_path):
    path = tmp_path / "shapes.json"
    org.client.export_knowledge(samples.publish(org, privacy={"epsilon": 1})["id"], path)
    return path


def test_signed_knowledge_moves_to_a_deployment_that_trusts_its_publisher(org, importer, exported):
    with pytest.raises(InvalidRequest, match="do not trust"):
        importer.import_knowledge(exported)
    identity = org.client.whoami()
    assert importer.trust.add("hospital", identity.public_key).fingerprint == identity.fingerprint

    imported = importer.import_knowledge(exported)
    assert (imported.name, imported.signed_by) == ("hospital/shapes", identity.fingerprint)
    result = importer.cluster(samples.rows(), imported.reference)
    assert result.cluster_names == samples.NAMES
    assert result.sources[0].hash == org.client.describe_knowledge(f"{org.name}/shapes").hash

    importer.trust.remove("hospital")
    with pytest.raises(InvalidRequest, match="do not trust"):
        importer.import_knowledge(exported)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("10.0", "10.5"),
        ("north", "west"),
        ('"version": 1', '"version": 2'),
        ('"epsilon": 1.0', '"epsilon": 0.1'),
    ],
)
def test_an_altered_file_is_refused(org, new_org, exported, old, new):
    reader = new_org()
    reader.client.trust.add("hospital", org.client.whoami().public_key)
    text = exported.read_text()
    reformatted = json.loads(text.replace("10.0", "10"))
    assert reader.http.post("/imports", json=reformatted).status_code == 201

    exported.write_text(text.replace(old, new))
    reply = reader.http.post("/imports", json=json.loads(exported.read_text()))
    assert problem(reply) == (422, "untrusted_knowledge", "knowledge")
    with pytest.raises(InputError, match="changed after it was signed"):
        Knowledge.load(exported)


def test_an_unsigned_file_is_refused(org, exported):
    Knowledge.load(exported).save(exported)
    with pytest.raises(InvalidRequest, match="not signed"):
        org.client.import_knowledge(exported)


def test_the_operator_can_require_differential_privacy(importer):
    for privacy in ({"min_group_size": 1000}, {"epsilon": 3}):
        with pytest.raises(InvalidRequest, match="epsilon of at most 2"):
            importer.publish(Knowledge(samples.CENTRES, privacy=privacy), "shapes")


def test_files_follow_the_published_schema(exported):
    assert KnowledgeFile.model_json_schema() == SCHEMA
    jsonschema.validate(json.loads(exported.read_text()), SCHEMA)


def test_an_unknown_certificate_is_refused(abroad):
    with pytest.raises(Unreachable, match="CERTIFICATE"):
        abroad.client(abroad.admin_key, retry_seconds=0).whoami()
