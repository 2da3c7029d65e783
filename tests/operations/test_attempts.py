"""Races that are too narrow to hit with kills, played out step by step on a real Redis."""

import os
from datetime import timedelta

import pytest
from rq.worker_registration import clean_worker_registry

from centroshare_storage.audit import Actor
from centroshare_storage.errors import FileLost, Refusal, SetupError
from centroshare_storage.idempotency import Idempotency
from centroshare_storage.jobs import Attempt, JobRecord, recover, result_file, task_file
from centroshare_storage.records import Window, clock, new_id
from centroshare_storage.settings import Settings
from centroshare_storage.stores import Stores
from centroshare_worker.reconciler import reconcile, sweep
from centroshare_worker.worker import JobWorker
from tests.deployments import RedisServer


@pytest.fixture
def stores(tmp_path):
    with RedisServer(tmp_path) as redis:
        deployment = Stores(Settings(data_dir=tmp_path / "data", redis_url=redis.url))
        deployment.check_identity()
        yield deployment
        deployment.redis.close()


def write(stores, name, content=b"content"):
    with stores.files.create(name) as file:
        file.write(content)


def files(stores):
    return sorted(name for name, _ in stores.files.list() if name.startswith("job"))


def member(stores, name="org"):
    org = stores.organisations.find(name) or stores.organisations.create(name)[0]
    return Actor(org.id, name, stores.keys.page(org.id, Window(200)).items[-1].id)


def submit(stores, name="org"):
    actor = member(stores, name)
    org_id = actor.org_id
    facts = {"algorithm": "auto", "n_rows": 1, "n_features": 1, "seed": 0, "sources": [], "size": 7}
    job = JobRecord(id=new_id("job"), org_id=org_id, **facts)
    write(stores, task_file(job.id))
    return stores.jobs.submit(actor, job, [], Idempotency(org_id, "jobs", None)).id


def lapse(stores, job_id):
    stores.queue.lease(stores.redis, job_id, clock(stores.redis) - timedelta(minutes=1))


def test_a_worker_that_lost_its_job_cannot_end_it(stores):
    job_id = submit(stores)
    slow = Attempt.begin(stores.jobs, job_id, "slow")
    assert Attempt.begin(stores.jobs, job_id, "eager") is None
    lapse(stores, job_id)
    reconcile(stores)
    quick = Attempt.begin(stores.jobs, job_id, "quick")
    assert (slow.renew(), quick.renew()) == (False, True)

    for attempt, size in ((slow, 1), (quick, 2), (slow, 3)):
        write(stores, result_file(job_id, attempt.number))
        attempt.succeed(size)
        stores.jobs.tidy(job_id)
    slow.fail("too late")
    job = stores.jobs.get(job_id)
    assert (job.status, job.size, job.error) == ("succeeded", 2, None)
    assert files(stores) == [result_file(job_id, 2)]


def test_a_job_that_was_taken_but_never_begun_is_queued_once_by_any_number_of_reconcilers(stores):
    job_id = submit(stores)
    assert stores.queue.rq.pop_job_id() == job_id
    recover(stores.jobs, job_id)
    assert stores.queue.rq.job_ids == []
    for _ in range(3):
        lapse(stores, job_id)
        recover(stores.jobs, job_id)
    assert stores.queue.rq.job_ids == [job_id]


def test_rows_go_even_if_the_worker_dies_just_after_its_commit(stores):
    job_id = submit(stores)
    write(stores, result_file(job_id, 1))
    Attempt.begin(stores.jobs, job_id, "worker").succeed(7)
    reconcile(stores)
    assert files(stores) == [result_file(job_id, 1)]
    assert stores.queue.lapsed() == []


def test_a_file_that_a_stopped_horse_still_writes_is_deleted(stores):
    job_id = submit(stores)
    Attempt.begin(stores.jobs, job_id, "worker")
    org_id = stores.jobs.get(job_id).org_id
    stores.jobs.delete(member(stores), org_id, job_id)
    write(stores, result_file(job_id, 1))
    assert stores.queue.has_lapsed(job_id, clock(stores.redis) + timedelta(minutes=1))
    lapse(stores, job_id)
    reconcile(stores)
    assert files(stores) == []


def test_an_upload_that_outlasts_its_organisation_is_not_recorded(stores):
    submit(stores)
    stores.change_organisation("org", True, {})
    with pytest.raises(Refusal, match="disabled"):
        submit(stores)


def test_a_worker_whose_key_ran_out_is_counted_again(stores):
    worker = JobWorker(stores.jobs)
    worker.register_birth()
    stores.redis.delete(worker.key)
    clean_worker_registry(stores.queue.rq)
    assert stores.queue.live_workers() == []
    worker.heartbeat()
    assert stores.queue.live_workers() == [worker.name]


def test_only_old_files_without_a_job_are_swept(stores):
    waiting, orphan, fresh = task_file(submit(stores)), "job_old.upload", "job_new.upload"
    write(stores, orphan)
    for path in (stores.settings.data_dir / "files").iterdir():
        os.utime(path, (0, 0))
    write(stores, fresh)
    sweep(stores)
    assert files(stores) == [waiting, fresh]
    stores.check_identity()


@pytest.mark.parametrize("damage", ["cut", "changed", "renamed", "newer"])
def test_a_damaged_file_is_never_read_as_whole(stores, damage):
    write(stores, "job_a.task", bytes(100_000))
    folder = stores.settings.data_dir / "files"
    content = (folder / "job_a.task").read_bytes()
    name = "job_b.task" if damage == "renamed" else "job_a.task"
    damaged = {
        "cut": content[:-20_000],
        "changed": content[:500] + bytes([content[500] ^ 1]) + content[501:],
        "newer": content.replace(b"file 1", b"file 2", 1),
    }
    (folder / name).write_bytes(damaged.get(damage, content))
    with pytest.raises(FileLost):
        stores.files.open(name).read()


def test_parts_that_do_not_belong_together_are_refused(stores, tmp_path):
    submit(stores)
    same = stores.settings.model_dump()
    with RedisServer(tmp_path / "other") as other:
        for change, cause in (
            ({"store_key": "another-key-altogether"}, "another store key"),
            ({"store_url": str(tmp_path / "elsewhere")}, "not in the file store"),
            ({"redis_url": other.url}, "never seen it"),
        ):
            with pytest.raises(SetupError, match=cause):
                Stores(Settings(**same | change)).check_identity()
