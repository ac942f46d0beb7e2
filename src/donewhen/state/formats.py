"""Reads the cursors that earlier releases stored."""

from dataclasses import fields
from typing import Any

from donewhen.state.loop.cursor import FORMAT, STOPS, Contract, Decision, Effort, LastAudit, Requests, Streak

Data = dict[str, Any]


def upgraded(cursor: Data) -> Data:
    """Return a stored cursor in today's format."""
    if cursor["format"] == 1:
        cursor = _from_format_1(cursor)
    if cursor["format"] == 2 and cursor.get("checklist"):
        cursor = _list_from_format_2(cursor)
    return cursor | {"format": FORMAT}


def _from_format_1(flat: Data) -> Data:
    """Group the fields of format 1, which has the same names, most of them side by side."""
    flat = flat | flat["streaks"] | {"meaning": flat["contract"]}
    del flat["streaks"]
    tried = flat.pop("tried")
    last = flat["earlier_beats"] + flat["iteration"] - bool(flat["pending"])
    beats = [{"number": number, "summary": line} for number, line in enumerate(tried, last - len(tried) + 1)]
    groups = {"contract": Contract, "requests": Requests, "effort": Effort, "streak": Streak}
    groups |= {"last_audit": LastAudit, "decision": Decision}
    grouped = {
        name: {each.name: flat.pop(each.name) for each in fields(group) if each.name in flat}
        for name, group in groups.items()
    }
    return {**flat, **grouped, "format": 2, "beats": beats}


def _list_from_format_2(shared: Data) -> Data:
    """Return the list's own part of the cursor that format 2 shared among its tasks. The whole is kept to be split."""
    old = shared["checklist"]
    effort = shared["effort"]
    records = {}
    for key, record in old["records"].items():
        is_current = key == old["current"]
        records[key] = {
            "stage": record["status"],
            "decision": record["decision"],
            "no_test": record["no_test"],
            "beats": effort["iteration"] if is_current else record["iteration"],
            "usage": {"tokens": effort["usage"]["tokens"] if is_current else record["tokens"]},
        }
    checklist = {
        "records": records,
        "seconds": effort["seconds"],
        "spent_before": {"cost_usd": effort["usage"]["cost_usd"]},
        "shared_cursor": shared,
    }
    is_a_tasks = not old["has_ended"] and shared["decision"]["outcome"] in ("proved", *STOPS)
    return shared | {
        "checklist": checklist,
        "decision": {} if is_a_tasks else shared["decision"],
        "earlier_beats": shared["earlier_beats"] + effort["iteration"],
        "requests": shared["requests"] | {"guidance": [], "guided": False},
        **{name: {} for name in ("effort", "streak", "drift", "opinions", "examination")},
    }
