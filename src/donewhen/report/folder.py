"""`.donewhen/<id>/`: copies for people. No verdict rests on it."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from donewhen.goal.load import GoalFile
from donewhen.proof.examination import Examination
from donewhen.proof.examiner.adoption import adoption_patch
from donewhen.proof.rows import Audit
from donewhen.report import markdown
from donewhen.result import Result
from donewhen.state.loop.cursor import Beat
from donewhen.system import files

_LAST_AUDIT = "\n<!-- The last audit follows. -->\n\n"
BEATS_AUDIT = "audit.md"
EXAMINATION_PATCH = "examination.patch"
PAGE = "report.html"
CHANGED_FILES = "changed-files.txt"


def made(file: GoalFile, *below: str) -> Path:
    """Return the folder, and make it anew if an agent has removed it. The workspace itself is never made anew."""
    folder = root = file.lists_root or file.root
    for name in (*file.reports.relative_to(root).parts, *below):
        folder /= name
        if os.path.lexists(folder) and not folder.is_dir():
            folder.unlink()
        folder.mkdir(exist_ok=True)
    ignores = {".gitignore": "*\n"}
    if (file.root / "package.json").exists():  # `prettier --check .` reads no .gitignore but the topmost
        ignores[".prettierrc"] = '{ "requirePragma": true }\n'
    for name, content in ignores.items():
        if not os.path.lexists(path := root / ".donewhen" / file.goal.id / name):
            path.write_text(content)
    return folder


def public_result(file: GoalFile, result: Result, audit: Audit) -> Result:
    public = audit.public(file.goal)
    return result.but(requirements=public.summaries, changes=public.changes, patch=public.patch)


def write_reports(file: GoalFile, result: Result, audit: Audit, beats: Sequence[Beat], *, with_cursor: bool) -> None:
    folder = made(file)
    result = public_result(file, result, audit)
    report = markdown.audit_report(file.goal, result, audit.public(file.goal), beats)
    files.write_whole(folder / "completion-audit.md", report)
    files.write_whole(folder / "state.md", markdown.state(result))
    if with_cursor:
        files.write_whole(folder / "cursor.json", result.model_dump_json(indent=2) + "\n")
    entry = {"at": datetime.now(UTC).isoformat(timespec="seconds"), **result.model_dump()}
    with (folder / "run-log.jsonl").open("a", encoding="utf-8") as log:
        log.write(json.dumps(entry, ensure_ascii=False) + "\n")


def write_beats_audit(file: GoalFile, beat: int, audit: Audit) -> None:
    parts = [part for row in audit.public(file.goal).rows for part in markdown.evidence(row)]
    files.write_whole(made(file, "beats", str(beat)) / BEATS_AUDIT, "\n\n".join(parts) + "\n")


def write_list_report(file: GoalFile, result: Result, report: str, audited: Path) -> None:
    """Put the list's own report in front of the last audit's, which is in the folder `audited`."""
    folder = made(file)
    path = audited / "completion-audit.md"
    last_audit = path.read_text("utf-8", "replace").rpartition(_LAST_AUDIT)[2] if path.is_file() else ""
    files.write_whole(folder / path.name, f"{report}{_LAST_AUDIT}{last_audit}")
    if not file.goal.hidden_checks:
        files.write_whole(folder / "state.md", markdown.state(result))
        files.write_whole(folder / "cursor.json", result.model_dump_json(indent=2) + "\n")


def write_examination(file: GoalFile, examinations: Mapping[str, Examination]) -> None:
    """Leave the examiner's tests as a patch, which no runner collects. With no test to adopt there is no file."""
    path = made(file) / EXAMINATION_PATCH
    files.remove(path)
    if patch := adoption_patch(file.root, examinations):
        path.write_bytes(patch)


def adoption_command(file: GoalFile) -> str:
    """Return the command that adds the examiner's tests to the workspace, or nothing if there are none."""
    path = file.reports / EXAMINATION_PATCH
    return f"git apply {shlex.quote(str(path.relative_to(file.root)))}" if path.is_file() else ""


def write_page(file: GoalFile, page: str, changed_files: Sequence[str]) -> None:
    """Write the page, and beside it the lines on the changed files with which the command ends."""
    folder = made(file)
    files.write_whole(folder / PAGE, page)
    files.write_whole(folder / CHANGED_FILES, "\n".join(changed_files) + "\n")


def remove_page(file: GoalFile) -> None:
    for name in (PAGE, CHANGED_FILES):
        files.remove(file.reports / name)


def copy_reports(source: GoalFile, target: GoalFile) -> None:
    """Copy the Markdown reports and the log of audits to another workspace. An agent's links are not followed."""
    for path in sorted(source.reports.rglob("*")):
        is_a_report = path.suffix == ".md" or path.name in ("run-log.jsonl", "cursor.json")
        name = path.relative_to(source.root)
        if is_a_report and path.is_file() and path.resolve() == source.root.resolve() / name:
            below = path.parent.relative_to(source.reports).parts
            files.write_whole(made(target, *below) / path.name, path.read_bytes())
