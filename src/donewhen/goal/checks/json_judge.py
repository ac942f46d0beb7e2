"""Judges one JSON document, as a program of its own so that a jq loop or a huge document can be stopped.

    python -P json_judge.py DOCUMENT JQ SCHEMA

It exits 0, or prints why not and exits with one of the codes below.
"""

import itertools
import json
import sys
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import unquote, urlsplit

WRONG = 10
CANNOT_JUDGE = 11


def _refuse(code: int, message: str) -> NoReturn:
    sys.stdout.buffer.write(message[:600].encode(errors="replace"))
    sys.exit(code)


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        twice = next(key for key, following in itertools.pairwise(keys) if key == following)
        raise ValueError(f'the key "{twice}" is given twice, so its value is ambiguous')
    return members


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


def _load(path: Path) -> Any:
    return json.loads(path.read_bytes(), object_pairs_hook=_members, parse_constant=_no_constant)


def _check_schema(document: Any, path: Path) -> None:
    import jsonschema
    import referencing.exceptions
    import referencing.jsonschema

    def sibling(uri: str) -> referencing.Resource[Any]:
        """Read a `$ref` from the schema's folder, and never from the network."""
        contents = _load(path.parent / unquote(urlsplit(uri).path))
        return referencing.Resource.from_contents(contents, default_specification=referencing.jsonschema.DRAFT202012)

    try:
        schema = _load(path)
        validator = jsonschema.validators.validator_for(schema)
        validator.check_schema(schema)
        registry: referencing.Registry[Any] = referencing.Registry(retrieve=sibling)  # type: ignore[call-arg]
        error = jsonschema.exceptions.best_match(validator(schema, registry=registry).iter_errors(document))
    except (OSError, TypeError, ValueError, jsonschema.SchemaError, referencing.exceptions.Unresolvable) as fault:
        _refuse(CANNOT_JUDGE, f"cannot be judged: its schema is unusable ({getattr(fault, 'message', fault)})")
    if error:
        _refuse(WRONG, f"does not fit its schema at {error.json_path}: {error.message}")


def _check_jq(document: Any, program: str) -> None:
    import jq

    results = 0
    # The binding takes a halt for the normal end of the results.
    as_errors = "def halt_error: error; def halt_error(code): error; " if "halt_error" in program else ""
    try:
        for result in jq.compile(as_errors + program).input_value(document):
            if result is None or result is False:
                _refuse(WRONG, f"gives {json.dumps(result)} for jq `{program}`")
            results += 1
    except ValueError as error:
        _refuse(WRONG, f"makes jq `{program}` fail: {error}")
    if not results:
        _refuse(WRONG, f"gives no result for jq `{program}`")


def main(path: str, program: str, schema: str) -> None:
    try:
        document = _load(Path(path))
    except (ValueError, RecursionError) as error:
        _refuse(WRONG, f"is not exactly one JSON document ({error})")
    if schema:
        _check_schema(document, Path(schema))
    if program:
        _check_jq(document, program)


if __name__ == "__main__":
    main(*sys.argv[1:])
