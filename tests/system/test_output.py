"""Output of any size and kind: logs, lines, the handshake, and text that stays text."""

import os
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from donewhen.agents.handshake import Ending
from donewhen.report.contract import prose
from donewhen.report.markup import escaped
from donewhen.system import text
from donewhen.system.output import KEPT, Ends, Lines, Log, shortened
from support import RECORD


def test_a_log_keeps_its_first_and_last_5_mb(tmp_path):
    log = Log(tmp_path / "log")
    for letter in b"abcdefghijkl":
        log.write(bytes([letter]) * 1_000_000)
    log.close()
    kept = (tmp_path / "log").read_bytes()
    assert (set(kept[:KEPT]), kept[KEPT:-KEPT], set(kept[-KEPT:])) == (
        set(b"abcde"),
        b"\n[2000000 bytes left out]\n",
        set(b"hijkl"),
    )


@given(st.integers(1, 30))
def test_a_secret_is_masked_wherever_the_output_is_cut(size):
    with mock.patch.dict(os.environ, {"my_api_key": "first-half\nsecond-half", "SHORT_KEY": "ok"}):
        log, output = Log(), b"ok first-half\nsecond-half ok second-half"
        for start in range(0, len(output), size):
            log.write(output[start : start + size])
        log.close()
    assert "half" not in log.excerpt(100) and log.excerpt(100).startswith("ok ***")


def heard(output, stderr="", size=7):
    answer = Ending(RECORD)
    lines = Lines(answer.hear, 100)
    for start in range(0, len(output.encode()), size):
        lines.write(output.encode()[start : start + size])
    lines.close()
    return answer.miss(stderr)


@pytest.mark.parametrize(
    "output", [RECORD, f"work\n{RECORD}\n", f"{RECORD}\r\n\r\n\n", f"I will say {RECORD}\n{RECORD}"]
)
def test_shakes_hands(output):
    assert heard(output) is None


@pytest.mark.parametrize(
    ("output", "said"),
    [
        ("", "no output"),
        ("cannot read input", "the last line is: cannot read input"),
        (f"{RECORD}\n{RECORD}\n", "2 lines"),
        (f"{RECORD}\nbye\n", "more output follows the record: bye"),
        (f"{RECORD}\n \n", "white space"),
        (f"```json\n{RECORD}\n```\n", "code fence"),
        (f"`{RECORD}`", "backticks"),
        ('{"status": "analysis_complete"}', "spaces"),
        (f"{RECORD} ", "spaces"),
        ("{“status”:”analysis_complete”}", "curly quotes"),
        (f"\x1b[1m{RECORD}\x1b[0m", "characters that differ"),
        (f"Done: {RECORD}", "shares its line"),
        ("x" * 105 + RECORD, "no record"),
    ],
)
def test_each_miss_has_its_own_message(output, said):
    assert said in heard(output)


def test_a_record_on_stderr_is_named():
    assert "stderr" in heard("", stderr=RECORD)


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("BLOCKED: no key\n\n", "no key"),
        ("**BLOCKED:** no key\r\n", "no key"),
        ("BLOCKED: a\nsolved\n", None),
        ("not BLOCKED: a\n", None),
    ],
)
def test_blocked_counts_only_as_the_last_line(output, reason):
    answer = Ending(None)
    answer.hear(output.encode())
    assert answer.blocked == reason


PIECES = [
    "<img src=x>",
    "![a](b)",
    "[a]",
    "(b)",
    "`",
    "```",
    "|",
    "*",
    "_",
    "\\",
    "\n",
    "# ",
    "- ",
    "1. ",
    "&lt;",
    " ",
    "a",
    "~~",
    "\x1b[2J",
]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_text_stays_text_in_markdown(words):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    plain = " ".join(text.safe(words).split())
    inline = [child for token in parser.parse(escaped(words)) for child in token.children or ()]
    assert {child.type for child in inline} <= {"text"}
    assert "".join(child.content for child in inline) == plain
    assert {c.type for t in parser.parse("x " + prose(words)) for c in t.children or ()} <= {"text", "code_inline"}
    assert [token.type for token in parser.parse(text.fenced(words))] == ["fence"]


def test_raw_text_keeps_a_secret_whole_or_not_at_all(monkeypatch):
    monkeypatch.setenv("X_KEY", "12345678")
    ends = Ends(10)
    for chunk in (b"start ", b"x" * 50, b" 12345678"):
        ends.write(chunk)
    assert ends.read() == "start xxxx\nx 12345678"
    assert [shortened("a 12345678 b", size) for size in (9, 10)] == ["a ", "a 12345678"]
