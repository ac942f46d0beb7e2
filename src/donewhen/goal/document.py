"""Reads YAML into a model, and refuses a bad file with file, line and the likely fix."""

import contextlib
import re
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from donewhen.errors import DonewhenError, UsageError
from donewhen.options import OptionError
from donewhen.system import text
from donewhen.workspace.git import Git

T = TypeVar("T")

LARGEST = 1_000_000
_MOST = {"values": 200_000, "characters": 10_000_000}
_PROSE = {"objective", "description", "contains", "expect", "signoff", "review", "record", "cases", "may_fail"}
_PLAINLY = {
    "missing": "it is missing. Add it",
    "greater_than": "it must be more than 0",
    "string_type": "expected text. If it starts with `[` or `{`, or holds `: `, put it in quotes",
    "list_type": "expected a list. Write `[a, b]`, or start each item with `-`",
    "too_short": "expected at least one item",
    "model_type": "expected a mapping of `key: value` lines",
    "dict_type": "expected a mapping of `key: value` lines",
    "bool_parsing": "expected true or false",
    "bool_type": "expected true or false",
    "int_from_float": "expected a whole number",
}


def read(path: Path, validate: Callable[[dict[str, Any]], T]) -> T:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. {_way_to_get(path)}") from None
    if len(content) > LARGEST:
        raise UsageError(f"{path}: over the limit of 1 MB for a goal file")
    try:
        document = YAML(typ="base", pure=True).compose(content)
        if not isinstance(document, MappingNode):
            raise UsageError(f"{path}:1: a goal is a mapping with `objective` and `requirements`")
        return validate(_value(path, document, Counter()))
    except MarkedYAMLError as error:
        line = (error.problem_mark or error.context_mark).line + 1
        fix = "Check the indentation (spaces, not tabs), brackets and quotes"
        raise UsageError(f"{path}:{line}: not valid YAML: {error.problem}. {fix}") from None
    except YAMLError as error:
        line = content[: getattr(error, "position", 0)].count(b"\n") + 1
        raise UsageError(f"{path}:{line}: {str(error).splitlines()[0]}. Save the file as UTF-8 text") from None
    except RecursionError:
        raise UsageError(f"{path}:1: nested too deeply, or an alias refers to itself") from None
    except OptionError as error:
        raise UsageError(_located(path, document, error.at, str(error))) from None
    except ValidationError as error:
        raise UsageError("\n".join(_located(path, document, *_explained(e)) for e in error.errors()[:10])) from None


def _way_to_get(path: Path) -> str:
    """Say how to get a missing goal file back, since an agent's `git clean` may have taken it."""
    with contextlib.suppress(DonewhenError):
        git = Git(path.parent)
        for ref in git(
            "for-each-ref", "--sort=-creatordate", "--format=%(refname)", "refs/donewhen/*/baseline"
        ).split():
            if git.resolve(kept := f"{ref}:./{path.name}"):
                back = f"git -C {shlex.quote(str(path.parent))} show {shlex.quote(kept)} > {shlex.quote(str(path))}"
                return f"To get back the one that was approved: {back}"
    return "`donewhen init` writes a goal file"


def _value(path: Path, node: Node, count: Counter[str]) -> Any:
    count.update(values=1, characters=len(node.value) if isinstance(node.value, str) else 0)
    for what, most in _MOST.items():
        if count[what] > most:
            raise UsageError(f"{path}:{node.start_mark.line + 1}: over the limit of {most:,} {what}, aliases included")
    if isinstance(node, SequenceNode):
        return [_value(path, item, count) for item in node.value]
    if not isinstance(node, MappingNode):
        if re.compile("!(?!!)").match(node.start_mark.buffer, node.start_mark.pointer):  # as in `! grep TODO`
            raise UsageError(f"{path}:{node.start_mark.line + 1}: YAML reads a leading `!` as a tag. Quote the text")
        return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON's \ud83d\ude00
    mapping: dict[str, Any] = {}
    for key_node, value in node.value:
        key = str(_value(path, key_node, count))
        if key in mapping:
            raise UsageError(f"{path}:{key_node.start_mark.line + 1}: `{key}` is given twice. Merge the two")
        mapping[key] = _value(path, value, count)
        if key in _PROSE and _is_cut(value):
            line = value.end_mark.line + 1
            raise UsageError(f"{path}:{line}: YAML ends `{key}` at ` #`. Quote the text, or put a space after the `#`")
    return mapping.pop("<<") | mapping if isinstance(mapping.get("<<"), dict) else mapping


def _is_cut(node: Node) -> bool:
    """Tell whether a comment has cut a value short, as in `contains: Fixes #123`."""
    is_plain = isinstance(node, ScalarNode) and node.value and not node.style
    return bool(is_plain and re.compile(r" #[^\s#]").match(node.end_mark.buffer, node.end_mark.pointer))


def _explained(error: ErrorDetails) -> tuple[Sequence[str | int], str]:
    cause = error.get("ctx", {}).get("error")
    return (*error["loc"], *getattr(cause, "at", ())), str(cause or _PLAINLY.get(error["type"], error["msg"]))


def _located(path: Path, node: Node, keys: Sequence[str | int], message: str) -> str:
    line = node.start_mark.line
    for key in keys:
        if isinstance(node, SequenceNode) and isinstance(key, int):
            node = node.value[key]
            line = node.start_mark.line
        elif isinstance(node, MappingNode):
            line, node = next(((k.start_mark.line, v) for k, v in node.value if k.value == key), (line, node))
    where = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
    return text.safe(f"{path}:{line + 1}: {where}: {message}")
