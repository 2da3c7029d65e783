"""When a request is sent again. The replies are scripted, and the clock moves only in pauses."""

import time

import httpx
import pytest

from centroshare import Client, QuotaExceeded, Unreachable
from centroshare_schemas.problems import Code


def too_many(code, seconds):
    problem = {"title": "Too many", "status": 429, "code": code, "detail": "Slow down."}
    return httpx.Response(429, json=problem, headers={"Retry-After": str(seconds)})


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(time, "sleep", taken.append)
    monkeypatch.setattr(time, "monotonic", lambda: sum(taken))
    return taken


@pytest.fixture
def client_that_gets(monkeypatch, pauses):
    """The last reply is repeated for ever."""

    def make(*replies):
        def answer(transport, request):
            reply = replies[min(len(pauses), len(replies) - 1)]
            if isinstance(reply, Exception):
                raise reply
            return reply

        monkeypatch.setattr(httpx.HTTPTransport, "handle_request", answer)
        return Client("http://localhost", "key")

    return make


def test_a_rate_limit_is_waited_out_as_advised(client_that_gets, pauses):
    client_that_gets(too_many(Code.RATE, 7), httpx.Response(204)).delete_job("job")
    assert len(pauses) == 1
    assert 7 <= pauses[0] <= 8.4


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (too_many(Code.RATE, 61), QuotaExceeded),
        (too_many("another_quota", 1), QuotaExceeded),
        (httpx.Response(503), Unreachable),
        (httpx.ReadTimeout(""), Unreachable),
    ],
)
def test_what_is_unsafe_or_hopeless_is_not_retried(client_that_gets, pauses, reply, error):
    with pytest.raises(error):
        client_that_gets(reply).delete_job("job")
    assert pauses == []


@pytest.mark.parametrize(
    ("reply", "call", "seconds"),
    [
        (httpx.ConnectError("refused"), Client.delete_job, 2),
        (httpx.Response(503), Client.job, 60),
        (httpx.ConnectError("refused"), Client.wait, 600),
        (httpx.ConnectError("refused"), lambda client, job: client.wait(job, timeout=30), 30),
    ],
)
def test_an_outage_is_retried_for_as_long_as_promised(
    client_that_gets, pauses, reply, call, seconds
):
    with pytest.raises(Unreachable):
        call(client_that_gets(reply), "job")
    assert sum(pauses) == pytest.approx(seconds, abs=2.5)
    assert pauses
