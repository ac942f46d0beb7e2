import asyncio

import httpx
import pytest
from prefect.client.base import PrefectHttpxAsyncClient, PrefectHttpxSyncClient
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

from donewhen.state.prefect import busy


def ask(kind, answers):
    """Send one request with none of Prefect's own retries. Each time that it arrives, it takes one of `answers`."""
    busy.repeat_refused_requests()
    client = kind(transport=httpx.MockTransport(lambda request: answers.pop(0)), raise_on_all_errors=False)
    with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
        reply = client.post("http://127.0.0.1/api/variables/", json={})
        return (asyncio.run(reply) if asyncio.iscoroutine(reply) else reply).status_code


@pytest.mark.parametrize("kind", [PrefectHttpxSyncClient, PrefectHttpxAsyncClient])
class TestABusyServer:
    def test_is_asked_again(self, kind):
        assert ask(kind, [httpx.Response(code) for code in (503, 503, 201)]) == 201

    def test_is_left_to_prefect_if_it_names_a_time(self, kind):
        assert ask(kind, [httpx.Response(503, headers={"Retry-After": "30"}), httpx.Response(201)]) == 503

    def test_is_left_to_prefect_if_it_stays_busy(self, kind, monkeypatch):
        monkeypatch.setattr(busy, "_PAUSES", [0, 0])
        assert ask(kind, [httpx.Response(code) for code in (503, 503, 201)]) == 503
