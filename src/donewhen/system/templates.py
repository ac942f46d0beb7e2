"""Fills the templates from which prompts are made."""

import functools
import json
from importlib import resources
from typing import TYPE_CHECKING

from donewhen.system import text

if TYPE_CHECKING:
    import jinja2


@functools.cache
def _template(package: str, name: str) -> "jinja2.Template":
    import jinja2  # slow, and most commands fill no template

    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"head": text.head, "fenced": text.fenced, "counted": text.counted, "tojson": json.dumps}
    return environment.from_string(resources.files(package).joinpath(name).read_text("utf-8"))


def render(package: str | None, name: str, **facts: object) -> str:
    """Return a template of that package, filled in. Secrets are masked, except in the fact named `objective`."""
    filled = text.printable(_template(package, name).render(facts))
    objective = text.printable(str(facts.get("objective", ""))).strip()
    if text.safe(objective) == objective:
        return text.safe(filled) + "\n"
    before, kept, after = filled.partition(objective)
    return text.safe(before) + kept + text.safe(after) + "\n"
