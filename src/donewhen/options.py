"""What every part of a goal file is made of: strict, frozen models and their scalar types.

The loader hands over every scalar as text, so `id: 404` stays text and the types here do the converting.
"""

import ast
import difflib
import functools
import inspect
import itertools
import operator
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

MOST_JOBS = 64


class OptionError(ValueError):
    """A fault below the value being validated, at the keys `at`, so that the message can give its line."""

    def __init__(self, message: str, *at: str | int) -> None:
        super().__init__(message)
        self.at = at


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Use one of: {', '.join(choices)}."


def one_of(pick: Callable[[Any], Any], models: Iterable[type]) -> PlainValidator:
    return PlainValidator(pick, json_schema_input_type=functools.reduce(operator.or_, models, str | bool))


def _describe_fields(schema: dict[str, Any], model: type[BaseModel]) -> None:
    """Put each field's docstring in the JSON schema. pydantic's own option would read the source at every start."""
    for owner in reversed(model.__mro__[: model.__mro__.index(Options)]):
        body = ast.parse(inspect.getsource(owner)).body[0].body  # type: ignore[attr-defined]
        for statement, following in itertools.pairwise(body):
            match statement, following:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(words))):
                    if field := model.model_fields.get(name):
                        schema["properties"][field.alias or name]["description"] = inspect.cleandoc(words)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, json_schema_extra=_describe_fields, defer_build=True)

    # In a check, an option left blank is an error: dropping it would quietly weaken the proof.
    blank_means_default: ClassVar[bool] = True

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        names = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in names:
                raise OptionError(f"unknown key. {suggestion(key, names)}", key)
        if not cls.blank_means_default:
            return data
        return {k: v for k, v in data.items() if v not in ("", "null", "~") or k in ("id", "objective")}


def _scaled(units: dict[str, int], expected: str) -> BeforeValidator:
    def parse(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        match = re.fullmatch(r"(-?\d[\d_]{0,20}(?:\.\d+)?) ?([a-z]?)", value.strip().lower())
        if not match or match[2] not in units:
            raise ValueError(f"`{value}` is not {expected}")
        return float(Decimal(match[1].replace("_", "")) * units[match[2]])

    return BeforeValidator(parse)


def _text(value: str) -> str:
    if not value.strip():
        raise ValueError("it is empty. Give it a value, or leave it out")
    if "\0" in value:
        raise ValueError("it holds a NUL character. Remove it")
    return value


def _identifier(value: str) -> str:
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", value) or len(value.encode()) > 200:
        raise ValueError(f"`{value}` is not an id. Use up to 200 letters, digits, `_`, `-` and inner dots")
    return value


def _regex(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"the regex does not compile: {error}. Put `\\` before a literal bracket") from None
    return value


_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]})
_QUANTITY = WithJsonSchema({"type": ["string", "number"]})

Text = Annotated[str, AfterValidator(_text), _SCALAR]
Identifier = Annotated[str, AfterValidator(_identifier), _SCALAR]
Regex = Annotated[Text, AfterValidator(_regex)]
Seconds = Annotated[
    float, Field(gt=0), _scaled({"": 1, "s": 1, "m": 60, "h": 3600}, "a duration. Write 90, 90s, 20m or 2h"), _QUANTITY
]
Count = Annotated[
    int, Field(gt=0), _scaled({"": 1, "k": 10**3, "m": 10**6}, "a count. Write 200000, 200k or 1.5M"), _QUANTITY
]
