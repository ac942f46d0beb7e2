"""Makes the patch with which a person adopts the examiner's tests."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from donewhen.proof.examination import Examination
from donewhen.proof.examiner.collisions import set_apart
from donewhen.proof.new_tests import TestSet
from donewhen.system import text
from donewhen.workspace.git import Git
from donewhen.workspace.repository import Repository


def adoption_patch(root: Path, examinations: Mapping[str, Examination]) -> bytes:
    """Return a patch that adds the tests to the workspace at `root`. It is empty if there are none to add."""
    adopted = TestSet()
    notes = []
    for exam in examinations.values():
        tests = _worth_adopting(exam)
        tests = tests.without([path for path, file in tests.items() if _holds(root / path, file.content)])
        adopted.update(set_apart(tests, adopted, lambda path: os.path.lexists(root / path)))
        let_go = sorted(name for name in exam.let_go if exam.tests.get(name) in tests)
        notes += [f"Remove the test {text.one_line(name)}, which no longer counts.\n" for name in let_go]
    if not adopted:
        return b""
    repository = Repository.around(root)
    return "".join(notes).encode() + _as_new_files(adopted, repository.prefix if repository else "")


def _worth_adopting(exam: Examination) -> TestSet:
    """Return the files, less those in which no test counts."""
    counting = {exam.tests[name] for name in exam.counted}
    return exam.test_set.without(set(exam.tests.values()) - counting) if counting else TestSet()


def _holds(file: Path, content: bytes) -> bool:
    return file.is_file() and file.read_bytes() == content


def _as_new_files(tests: TestSet, prefix: str) -> bytes:
    """Have git write the patch. Its paths start at the repository's top, wherever `git apply` is run."""
    with tempfile.TemporaryDirectory() as folder:
        git = Git(Path(folder), GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1", GIT_CONFIG_COUNT="0")
        git("init", "--quiet", "--template=")
        entries = []
        for path, file in tests.items():
            blob = git.run("hash-object", "-w", "--stdin", stdin=file.content).stdout.decode().strip()
            entries.append(f"{'100755' if file.is_program else '100644'} {blob}\t{prefix}{path}")
        git("update-index", "-z", "--index-info", given=entries)
        return git.run("diff", "--cached", "--binary").stdout
