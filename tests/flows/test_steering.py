"""`tell`, `stop`, `log --follow` and `notify`, on a goal that is really running."""

import json

import pytest

from support import BIN, FIX, PYTEST, ended, started, until

pytestmark = [pytest.mark.served, pytest.mark.slow]


def test_a_running_goal_is_followed_told_and_stopped_and_then_goes_on(shop):
    waits = """sed -i.bak 's/title/upper/' shop.py; echo 'I tidied it. More later.'; echo up > "$SIDE/up"
        until [ -e "$SIDE/go" ]; do sleep .1; done"""
    agent = f"if [ $N = 1 ]; then {waits}; else git checkout -q shop.py; {FIX}; fi"
    shop.goal(PYTEST, agent=agent, notify='cat >> "$SIDE/told"; false').commit()
    seen = shop.side / "followed"
    with shop.start("run", "--yes") as run:
        shop.heard("up")
        with started([BIN / "donewhen", "log", "--follow"], seen, cwd=shop.root, env=shop.env) as follower:
            until(lambda: "I tidied it" in seen.read_text())
            shop.cli("tell", "Mind the slice.", code=0)
            shop.cli("stop", code=0)
            (shop.side / "go").touch()
            assert (run.wait(120), follower.wait(120)) == (130, 0)
    assert "broke 1 test that passed before: tests.test_shop::test_label" in seen.read_text()
    assert "not running" in shop.cli("tell", "Too late.", code=2).stderr
    assert ended(shop.run(), "proved").iteration == 2
    assert shop.envelope(2).count("Mind the slice.") == 1 and "The last beat broke" in shop.envelope(2)
    assert "guidance: Mind the slice." in shop.cli("log").stdout
    shown = shop.cli("log", "--beat", "1", code=0).stdout
    assert all(part in shown for part in ("Make it work.", "More later.", "contradicted"))
    told = [json.loads(line)["outcome"] for line in (shop.side / "told").read_text().splitlines()]
    assert told == ["interrupted", "proved"]
