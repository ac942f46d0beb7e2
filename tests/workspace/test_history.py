"""Patches and restores, on real repositories."""

import resource
from dataclasses import replace

import pytest

from donewhen.errors import UsageError
from donewhen.workspace import backup, git, remote
from donewhen.workspace.history import patch_to_apply
from donewhen.workspace.originals import Originals
from donewhen.workspace.repository import Repository
from donewhen.workspace.restoration import Restoration
from donewhen.workspace.workspace import Workspace


def workspace_of(project, folder="", outside=()):
    root = project.root / folder
    return Workspace(root, Repository.around(root), project.side, project.side, outside)


def restore(workspace, target):
    restoration = Restoration(workspace, workspace.survey().whole, target, originals=Originals(workspace))
    kept = restoration.tree_at_stake()
    restoration.carry_out()
    return kept


def test_a_patch_applies_from_a_subfolder_and_leaves_out_what_is_no_part_of_the_tree(repo):
    repo.write({"app/a": "a\r\n", "app/report.xml": "x", "app/d/e": "e"}).commit()
    workspace = workspace_of(repo, "app", ["report.xml"])
    repo.sh("cd app; rm -r d; chmod +x a")
    repo.write({"app/d": b"\0\xff", "app/é ü": b"caf\xe9\r\n"})
    (repo.side / "patch").write_bytes(patch_to_apply(workspace, "HEAD", workspace.survey().whole))
    assert b"report.xml" not in (repo.side / "patch").read_bytes()
    wanted = repo.read("app")
    repo.sh('git checkout -q .; git clean -fdq; cd app; git apply --whitespace=nowarn "$SIDE/patch"; test -x a')
    assert repo.read("app") == wanted


@pytest.mark.parametrize(
    "since",
    [
        "echo x > .gitignore; echo mine > x; echo y > y",
        "echo d > .gitignore; rm -r d; echo mine > d",
        "rm x; mkdir -p x/y; echo mine > x/y/z",
        'rm -r d; mkdir "$SIDE/d"; echo theirs > "$SIDE/d/e"; ln -s "$SIDE/d" d',
        "rm link; mkdir link; echo mine > link/e",
        "echo .env > .gitignore; echo mine > .env",
    ],
)
@pytest.mark.parametrize("kind", ["repo", "plain"])
def test_a_restore_can_be_undone(request, kind, since):
    project = request.getfixturevalue(kind).write({"x": "x", "d/e": "e"})
    project.sh("ln -s d link")
    workspace = workspace_of(project)
    target, then = workspace.survey().whole, project.read(".")
    project.sh(since)
    listing = "find . -name .git -prune -o -print | sort; grep -rs --exclude-dir=.git '' . \"$SIDE/d\" | sort"
    before = project.sh(listing)
    kept = restore(workspace, target)
    assert all((project.root / name).read_bytes() == then[name] for name in ("x", "d/e"))
    assert set(workspace.diff(target, workspace.survey().whole)) <= {".env"}
    restore(workspace, kept)
    assert project.sh(listing) == before


def test_a_folder_with_ignored_files_is_not_replaced(repo):
    workspace = workspace_of(repo.write({"x": "x", ".gitignore": "*.db"}))
    target = workspace.survey().whole
    repo.sh("rm x; mkdir x; echo mine > x/my.db")
    with pytest.raises(UsageError, match=r"x/my\.db"):
        restore(workspace, target)


@pytest.mark.parametrize(
    ("attributes", "content", "mode"),
    [
        ("filter=strip", b"in\nout\n", 0o644),
        ("text=auto", b"a\r\n", 0o644),
        ("eol=crlf", b"a\n", 0o644),
        ("-text", b"a", 0o600),
    ],
)
@pytest.mark.parametrize("since", ["echo other > d/f", "rm -r d", "echo in > d/f"])
def test_a_restore_gives_back_the_exact_bytes_and_modes(repo, attributes, content, mode, since):
    repo.write({".gitattributes": f"f {attributes}", "d/f": content})
    repo.sh(f"git config filter.strip.clean 'sed /out/d'; chmod {mode:o} d/f")
    workspace = workspace_of(repo)
    target = workspace.survey().whole
    Originals(workspace).remember(target, workspace.files(target))
    repo.sh(since)
    restore(workspace, target)
    assert (repo.read("d"), (repo.root / "d/f").stat().st_mode & 0o777) == ({"f": content}, mode)


def test_a_restore_that_cannot_write_a_file_changes_none(repo):
    workspace = workspace_of(repo.write({"a": "old", "big": "x" * 100_000}))
    target = workspace.survey().whole
    repo.write({"a": "mine", "big": "mine", "extra": "mine"})
    restoration = Restoration(workspace, workspace.survey().whole, target)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(git.GitError):
            restoration.carry_out()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert repo.sh("cat a big extra") == "mine" * 3 and not list(repo.root.glob("*.donewhen"))
    restoration.carry_out()
    assert workspace.survey().whole == target


def test_only_the_filters_that_were_approved_are_run(repo):
    repo.write({".gitattributes": "a filter=old\nb filter=new\n", "a": "a", "b": "b"})
    repo.sh("git config filter.old.clean 'tr a x'")
    repository = replace(Repository.around(repo.root), filters=git.Git(repo.root).filters())
    workspace = Workspace(repo.root, repository, repo.side, repo.side, [])
    repo.sh("git config filter.old.clean 'tr a y'; git config filter.new.clean false; git config filter.new.required 1")
    tree = workspace.survey().whole
    assert (workspace.read(tree, "a"), workspace.read(tree, "b")) == (b"x", b"b")


@pytest.mark.parametrize("call", [git.Git.__call__, remote.call])
def test_git_has_a_time_limit_and_ignores_where_a_hook_would_send_it(repo, monkeypatch, call):
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "broken")
    assert call(git.Git(repo.root), "rev-parse", "--git-dir") == ".git"
    monkeypatch.setattr(git, "TIME_LIMIT", 0.3)
    with pytest.raises(git.GitError, match="did not end"):
        call(git.Git(repo.root), "-c", "alias.stall=!exec sleep 300", "stall")


def test_a_baseline_comes_back_as_often_as_it_is_pruned(repo):
    workspace = workspace_of(repo.write({"draft": "mine"}))
    commit = workspace.commit(workspace.survey().whole, "baseline", None)
    backup.keep(workspace, commit)
    for _ in range(2):
        repo.sh("git gc -q --prune=now")
        assert not workspace.has(commit)
        commit = backup.revive(workspace, commit)
    assert workspace.read(commit, "draft") == b"mine"
