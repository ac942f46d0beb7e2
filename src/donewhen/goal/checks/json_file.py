"""`json`: one JSON document of the required shape."""

import sys
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from donewhen.goal.checks import json_judge
from donewhen.goal.checks.base import Verdict
from donewhen.goal.checks.context import CheckContext
from donewhen.goal.checks.file import PathCheck, start_of
from donewhen.options import Text
from donewhen.system import files, process, text
from donewhen.system.output import Log


def _compiles(program: str) -> str:
    import jq

    try:
        jq.compile(program)
    except ValueError as error:
        cause = str(error).splitlines()[0].removeprefix("jq: error: ").rstrip(":")
        raise ValueError(f"the jq program does not compile: {cause}. Check its pipes, brackets and quotes") from None
    return program


Jq = Annotated[Text, AfterValidator(_compiles)]


def judge_json(
    name: str, file: Path, context: CheckContext, timeout: float, jq: str | None, schema: str | None = None
) -> Verdict:
    """Return the verdict on the document in `file`, with no next action."""
    if file.stat().st_size > files.LARGEST:
        return Verdict("missing", f"{name} is over the limit of 100 MB")
    log = Log()
    argv = [sys.executable, "-P", json_judge.__file__, str(file), jq or "", schema or ""]
    ended = process.run(argv, context.place, timeout=timeout, stdout=log.write, stderr=lambda _: None)
    log.close()
    if ended.stopped:
        return Verdict("missing", f"judging {name} timed out after {text.duration(timeout)}")
    if ended.code == 0:
        held = [what for what, asked in ((f"fits {schema}", schema), (f"satisfies jq `{jq}`", jq)) if asked]
        return Verdict("proved", f"{name} {' and '.join(held) or 'is one JSON document'}")
    said = log.excerpt(1000) or f"could not be judged (exit {ended.code})"
    evidence = f"{name} {said}; it starts: {start_of(file)}"
    return Verdict("contradicted" if ended.code == json_judge.WRONG else "missing", evidence)


class Json(PathCheck):
    document: Text = Field(alias="json")
    """A file that must be exactly one JSON document."""
    jq: Jq | None = None
    """A jq program that must give at least one result, and none that is false or null."""
    schema_file: Text | None = Field(None, alias="schema")
    """A JSON Schema file that the document must fit."""

    kind: ClassVar = "json"

    @property
    def yardstick(self) -> str | None:
        return self.schema_file

    @property
    def shape(self) -> str:
        fits = f" that fits the schema {self.schema_file}" if self.schema_file else ""
        satisfies = f" for which jq `{self.jq}` is neither false nor null" if self.jq else ""
        return f"one JSON document (no code fence, no other text){fits}{satisfies}"

    def read(self, file: Path, context: CheckContext) -> Verdict:
        verdict = judge_json(self.path, file, context, self.timeout, self.jq, self.schema_file)
        return verdict if verdict.passed else Verdict(verdict.status, verdict.evidence, self.write_it(start_of(file)))
