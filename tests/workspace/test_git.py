"""Submodules, sparse checkouts, worktrees, tags and LFS: in the tree, and in a copy."""

import pytest

from donewhen.goal.checks.context import CheckContext
from donewhen.goal.checks.git import GitClean
from donewhen.workspace.copies.copy import CopyError, copy_of
from support import unconfined
from workspaces import needs, output


def head(project):
    return project.sh("git rev-parse HEAD").strip()


def uncommitted(project, workspace=None):
    workspace = workspace or project.workspace
    tree = workspace.survey()
    verdict = GitClean(git="clean").judge(CheckContext(workspace, tree, unconfined(workspace.root, {}), []))
    differing = list(workspace.diff(head(project), tree.whole))
    assert verdict.passed == (not differing)
    return differing


@pytest.fixture
def outer(project):
    """It has the submodule `lib`, which has the submodule `deep`. Git is told to ignore both."""
    project.sh("""
        for name in deep lib; do git init -q ../$name; echo 1 > ../$name/n; echo built > ../$name/.gitignore; done
        git -C ../deep add -A; git -C ../deep commit -qm one
        cd ../lib; git submodule -q add ../deep; git config -f .gitmodules submodule.deep.ignore all; git add -A; git commit -qm one; git tag v1
        cd ../work; git init -q; git submodule -q add ../lib; git submodule -q update --init --recursive
        git config -f .gitmodules submodule.lib.ignore all; echo kept > lib/built""")
    return project.commit()


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("work", ["echo 2 > lib/n", "echo 2 > lib/deep/n", "touch lib/new", "echo 2 > lib/n; git -C lib commit -qam two"])  # fmt: skip
def test_work_inside_a_submodule_changes_the_tree(outer, work, read_only):
    workspace = outer.workspace.read_only() if read_only else outer.workspace
    clean = workspace.survey().id
    assert clean == outer.sh("git rev-parse HEAD^{tree}").strip() and not uncommitted(outer)
    outer.sh(work)
    assert uncommitted(outer) == ["lib"]
    assert workspace.survey().id == outer.new_workspace().survey().id != clean
    outer.sh("git submodule -q update --force --recursive; rm -f lib/new")
    assert workspace.survey().id == clean


def test_second_edit_in_a_submodule_changes_the_tree_again(outer):
    first = outer.write({"lib/n": "2"}).workspace.survey().id
    assert outer.write({"lib/n": "3"}).workspace.survey().id != first


def test_what_checks_write_in_a_submodule_is_not_in_the_tree(outer):
    before = outer.workspace.survey()
    outer.write({"lib/report.xml": "<a/>"})
    assert outer.workspace.survey_after_checks(before, trusted=False).id == before.id == outer.workspace.survey().id


@pytest.mark.parametrize("ignored", [True, False])
def test_copy_has_submodules_of_its_own(outer, ignored):
    with outer.write({"lib/deep/n": "edited\n"}).copy(ignored=ignored) as copy:
        assert output(copy, "cat lib/n lib/deep/n; git -C lib describe --tags --abbrev=0").split() == [
            "1",
            "edited",
            "v1",
        ]
        assert (copy.root / "lib/built").exists() == ignored
        assert copy.workspace.survey().id == outer.workspace.survey().id
        output(copy, "git submodule update --init; echo 3 > lib/n; git -C lib commit -qam three")


def test_commit_copy_has_that_commits_submodules(outer):
    old = head(outer)
    outer.sh("cd lib/deep; echo 2 > n; git commit -qam two; cd ..; touch new; git add -A; git commit -qm two")
    with outer.copy(commit=old) as copy:
        assert output(copy, "cat lib/deep/n; test ! -e lib/new; git -C lib describe --tags").split() == ["1", "v1"]
        copy.put(["lib"], outer.workspace.survey().whole)
        assert output(copy, "cat lib/deep/n lib/new") == "2"


@pytest.mark.parametrize(
    "loss", ["git rm -qf lib", "rm -rf lib; git init -q lib; git -C lib commit -q --allow-empty -m other"]
)
def test_missing_submodule_is_named(outer, loss):
    old = head(outer)
    outer.sh(loss)
    with (
        pytest.raises(CopyError, match="submodule lib"),
        copy_of(outer.workspace, outer.workspace.survey(), unconfined(outer.root, outer.env), commit=old),
    ):
        pass


@pytest.mark.parametrize("flags", ["", "--sparse-index"])
def test_sparse_checkout_is_clean(project, flags):
    old = head(project.write({"a/x": "1", "b/y": "1", "b/z": "1"}).commit())
    project.write({"a/x": "2", "b/y": "2"}).commit().sh(f"git sparse-checkout set {flags} a")
    assert not uncommitted(project)
    for commit, content in ((None, "2"), (old, "1")):
        with project.copy(commit=commit) as copy:
            assert output(copy, "cat a/x; git status --porcelain; test ! -e b") == content
            assert copy.workspace.survey().whole == project.sh(f"git rev-parse {commit or 'HEAD'}^{{tree}}").strip()
    project.sh(f"git checkout -q {old}")
    assert not uncommitted(project)
    project.sh("rm a/x")
    assert uncommitted(project) == ["a/x"]


def test_flag_does_not_hide_a_deletion_without_a_sparse_checkout(project):
    project.write({"x": "1"}).commit().sh("git update-index --skip-worktree x; rm x")
    assert uncommitted(project) == ["x"]


def test_copy_of_a_linked_worktree_has_its_own_index_refs_and_settings(project):
    project.write({"x": "1"}).commit().sh(
        "git tag -am one v1.0; git config my.setting 7; git worktree add -qb topic ../linked"
    )
    project.root = project.root.with_name("linked")
    with project.copy() as copy:
        assert output(copy, "git describe --dirty; git branch --show-current; git config my.setting").split() == [
            "v1.0",
            "topic",
            "7",
        ]
        output(
            copy,
            "git diff-index --quiet HEAD; git rm -q x; git commit -qm gone; git tag -d v1.0; git config my.setting 8",
        )


def test_copys_index_has_a_checksum(project):
    """Older readers, such as libgit2 1.7, refuse one without."""
    project.write({"x": "1"}).commit().sh("git config index.skipHash true")
    with project.copy() as copy:
        assert any((copy.root / ".git/index").read_bytes()[-20:])


@needs("git-lfs")
def test_copy_has_lfs_content(project):
    project.sh("git init -q; git lfs install --local; git lfs track '*.bin'; echo one > m.bin")
    old = head(project.commit())
    project.write({"m.bin": "two\n"}).commit()
    for options, content in (({}, "two"), ({"ignored": False}, "two"), ({"commit": old}, "one")):
        with project.copy(**options) as copy:
            assert output(copy, "cat m.bin; git status --porcelain") == content
