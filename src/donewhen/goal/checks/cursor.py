"""`cursor`: the agent's own progress is really on disk."""

import json
from pathlib import Path
from typing import ClassVar

from donewhen.goal.checks.base import Verdict
from donewhen.goal.checks.context import CheckContext
from donewhen.goal.checks.file import PathCheck, start_of
from donewhen.goal.checks.json_file import judge_json
from donewhen.options import Text
from donewhen.system import text

_FIELDS = '(.iteration | type == "number") and (.completed_steps | type == "array")'


class AgentCursor(PathCheck):
    cursor: Text
    """The agent's progress file: JSON with a number `iteration` and a list `completed_steps`."""
    steps: list[Text] = []
    """Each must be in `completed_steps`."""

    kind: ClassVar = "cursor"

    @property
    def shape(self) -> str:
        steps = f" that includes {', '.join(self.steps)}" if self.steps else ""
        return f"JSON with a number `iteration` and a list `completed_steps`{steps}"

    def write_it(self, found: str | None = None) -> str:
        return f"Do the work, then save state to {self.path} as {self.shape}" + (f" (found: {found})" if found else "")

    def read(self, file: Path, context: CheckContext) -> Verdict:
        verdict = judge_json(self.path, file, context, self.timeout, _FIELDS)
        if not verdict.passed:
            return Verdict(verdict.status, verdict.evidence, self.write_it(start_of(file)))
        done = {str(step) for step in json.loads(file.read_bytes())["completed_steps"]}
        if lacking := [step for step in self.steps if step not in done]:
            evidence = f"{self.path} lacks {text.counted(len(lacking), 'step')}: {text.listing(lacking)}"
            return Verdict("contradicted", evidence, self.write_it(start_of(file)))
        return Verdict("proved", f"{self.path} holds {text.counted(len(done), 'completed step')}")
