"""The checks. A new kind is one module, and one word in `_ALL`."""

from donewhen.goal.checks.base import Check
from donewhen.goal.checks.changed import Changed
from donewhen.goal.checks.command import Command
from donewhen.goal.checks.cursor import AgentCursor
from donewhen.goal.checks.file import File
from donewhen.goal.checks.git import GitClean
from donewhen.goal.checks.held_out import HeldOut
from donewhen.goal.checks.http import Http
from donewhen.goal.checks.json_file import Json
from donewhen.goal.checks.metric import Metric
from donewhen.goal.checks.review import Review
from donewhen.goal.checks.signoff import Signoff
from donewhen.goal.checks.tests import Tests

_ALL = (File, Command, Json, Tests, GitClean, Changed, Http, AgentCursor, Signoff, Metric, HeldOut, Review)
KINDS: dict[str, type[Check]] = {kind.kind: kind for kind in _ALL}
