"""Makes the patch with which a person adopts the examiner's tests."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from donewhen.proof.examination import Examination, first_line, is_among
from donewhen.proof.examiner.collisions import set_apart
from donewhen.proof.new_tests import NewFile, TestSet
from donewhen.proof.syntax.tests import described, read_tests
from donewhen.system import text
from donewhen.workspace.git import Git
from donewhen.workspace.repository import Repository


def adoption_patch(root: Path, examinations: Mapping[str, Examination]) -> bytes:
    """Return a patch that adds the tests to the workspace at `root`. It is empty if there are none to add."""
    adopted = TestSet()
    notes = []
    for exam in examinations.values():
        tests, uncut = _worth_adopting(exam)
        tests = tests.without([path for path, file in tests.items() if _holds(root / path, file.content)])
        adopted.update(set_apart(tests, adopted, lambda path: os.path.lexists(root / path)))
        notes += [f"Remove the test {text.one_line(name)}, which no longer counts.\n" for name in uncut]
    if not adopted:
        return b""
    repository = Repository.around(root)
    return "".join(notes).encode() + _as_new_files(adopted, repository.prefix if repository else "")


def _worth_adopting(exam: Examination) -> tuple[TestSet, list[str]]:
    """Return the files without the tests that were let go, and those of them that could not be cut out."""
    counting = {exam.tests[name] for name in exam.counted}
    if not counting:
        return TestSet(), []
    tests = exam.test_set.without(set(exam.tests.values()) - counting)
    uncut = []
    for name in sorted(name for name in exam.let_go if exam.tests.get(name) in tests):
        path = exam.tests[name]
        kept = [each for each in exam.counted if exam.tests[each] == path]
        content = _without_test(path, tests[path].content, name, kept)
        if content is None:
            uncut.append(name)
        else:
            tests[path] = NewFile(content, tests[path].is_program)
    return tests, uncut


def _without_test(path: str, content: bytes, name: str, kept: list[str]) -> bytes | None:
    """Cut a test out of a file, or return None if that might harm the `kept` ones."""
    file = read_tests(path, content)
    if file is None or path.endswith(".go"):  # Go refuses an import that is left unused
        return None
    declared = {described(file, test): test for test in file.tests()}
    found = [test for test in declared if is_among(test, [name])]
    if len(found) != 1 or is_among(found[0], kept):
        return None
    (test,) = found
    if not any(other.scope == test.scope for other in declared if other != test):  # an empty group is an error
        return None
    function = declared[test].function
    lines = content.split(b"\n")
    decorators = [] if test.titled else declared[test].decorators  # JavaScript's tables stand elsewhere
    top = min([test.line - 1, *(node.start_point[0] for node in decorators)])
    start = first_line([line.decode(errors="replace") for line in lines], top)
    rest = b"\n".join([*lines[:start], *lines[function.end_point[0] + 1 :]])
    after = read_tests(path, rest)
    is_sound = after and not after.root.has_error and len(list(after.tests())) == len(declared) - 1
    return rest if is_sound else None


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
