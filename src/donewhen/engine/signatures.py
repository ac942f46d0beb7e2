"""Sign-offs, kept beside the cursor so that signing needs neither goal state nor the claim."""

from datetime import UTC, datetime

from donewhen.checks.signoff import Signoff
from donewhen.checks.site import Signature
from donewhen.engine.records import Records
from donewhen.goal.model import Requirement
from donewhen.system import files, text


def _name(requirement: str, statement: str) -> str:
    return f"signoff-{files.digest([requirement, statement])}"


def sign(records: Records, requirement: Requirement, who: str, tree: str) -> None:
    signature = Signature(who=text.one_line(who), tree=tree, at=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC").model_dump()
    for name in (_name(requirement.id, check.signoff) for check in requirement.checks if isinstance(check, Signoff)):
        if not records.create(name, signature):
            records.update(name, signature)


def signature(records: Records, requirement: str, statement: str) -> Signature | None:
    found = records.find(_name(requirement, statement))
    return Signature.model_validate(found[0].value) if found else None
