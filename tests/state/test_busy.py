import httpx
import pytest

from donewhen.state.prefect import api


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(api.time, "sleep", lambda seconds: None)


def ask(answers, url="http://127.0.0.1/api/variables/"):
    """Send one request. Each time that it arrives, it takes one of `answers`."""
    client = httpx.Client(transport=httpx.MockTransport(lambda request: answers.pop(0)), auth=api.RepeatWhenBusy())
    return client.post(url, json={})


def test_a_busy_server_is_asked_again():
    assert ask([httpx.Response(code) for code in (503, 503, 201)]).status_code == 201


def test_a_server_that_names_a_time_is_left_to_prefect():
    assert ask([httpx.Response(503, headers={"Retry-After": "30"}), httpx.Response(201)]).status_code == 503


def test_a_server_that_stays_busy_is_left_to_prefect():
    assert ask([httpx.Response(503) for _ in range(100)]).status_code == 503


def test_a_password_in_the_address_is_still_sent():
    assert ask([httpx.Response(201)], "http://a:b@127.0.0.1/").request.headers["Authorization"] == "Basic YTpi"
