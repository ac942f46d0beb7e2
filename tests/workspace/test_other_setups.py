"""Disks that ignore case, partial clones, signing keys, reftable, hooks in git's settings, and threads."""

import os
import select
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Timer

import pytest

from donewhen.system import cancel
from donewhen.workspace import backup
from donewhen.workspace.copies.copy import copy_of
from donewhen.workspace.git import Git
from donewhen.workspace.originals import Originals
from donewhen.workspace.restoration import Restoration
from donewhen.workspace.spelling import ignores_case
from donewhen.workspace.unfinished import unfinished_operation
from shipping import at_work, land, ship
from support import started, unconfined
from workspaces import Folder, needs, output


@pytest.fixture
def caseless(tmp_path):
    """A project whose workspace is on a disk that ignores case. On Linux that is 32 MB of exFAT."""
    project = Folder(tmp_path)
    if ignores_case(tmp_path):
        yield project
        return
    image = tmp_path / "side/disk"
    mount = f"truncate -s 32M {image} && mkfs.exfat {image} && mount -t exfat-fuse -o loop {image} {project.root}"
    if subprocess.run(mount, shell=True, capture_output=True).returncode:
        pytest.skip("mounting exFAT needs root, exfatprogs and exfat-fuse")
    yield project
    subprocess.run(["umount", project.root], check=True)


RENAMES = [
    ("git mv Notes.md notes.md", ["Docs/a", "notes.md"]),
    ("mv Notes.md notes.md; echo more >> notes.md", ["Docs/a", "notes.md"]),
    ("git mv Docs other; git mv other docs", ["Notes.md", "docs/a"]),
]
NOTES = {"Notes.md": "notes\n", "Docs/a": "a\n"}


@pytest.mark.parametrize(("rename", "renamed"), RENAMES)
def test_a_change_of_case_is_seen_and_undone(caseless, rename, renamed):
    workspace = caseless.write(NOTES).commit().workspace
    target = workspace.survey().whole
    caseless.sh(rename)
    now = workspace.survey().whole
    assert workspace.files(now) == renamed and caseless.new_workspace().survey().whole == now
    restoration = Restoration(workspace, now, target)
    assert restoration.tree_at_stake() == now
    restoration.carry_out()
    assert caseless.sh("cat Notes.md; find . -name .git -prune -o -type f -print | sort").split() == [
        *("notes", "./Docs/a", "./Notes.md")
    ]


@pytest.mark.parametrize(("rename", "renamed"), RENAMES)
def test_a_change_of_case_lands(caseless, rename, renamed):
    ship(caseless.write(NOTES).commit(), rename)
    land(caseless)
    assert caseless.sh("git ls-tree -r --name-only HEAD").split() == renamed
    assert sorted(name for name in caseless.read(".") if not name.startswith((".git", "goal"))) == renamed
    assert caseless.sh("git status --short") == "?? goal.yaml\n"


def test_a_file_is_restored_on_another_disk_that_is_mounted_in_the_workspace(tmp_path):
    project = Folder(tmp_path)
    (disk := project.root / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", disk], capture_output=True).returncode:
        pytest.skip("mounting needs root")
    try:
        workspace = project.write({"disk/a": "old"}).commit().workspace
        target = workspace.survey().whole
        project.write({"disk/a": "newer"})
        Restoration(workspace, workspace.survey().whole, target).carry_out()
        assert project.read("disk") == {"a": b"old"}
    finally:
        subprocess.run(["umount", disk], check=True)


def test_a_file_stays_when_git_drops_its_second_spelling(caseless):
    caseless.write(NOTES).commit().sh("git update-index --add --cacheinfo 100644 $(git hash-object Notes.md) notes.md")
    Restoration(caseless.workspace, caseless.workspace.survey().whole, "HEAD").carry_out()
    assert (caseless.root / "Notes.md").read_text() == "notes\n"


def test_a_folder_that_git_spells_otherwise_is_no_change(caseless):
    caseless.write(NOTES).commit().sh("mv Docs other; mv other docs")
    assert not caseless.workspace.diff("HEAD", caseless.workspace.survey().whole)


@pytest.fixture
def new_git(project, monkeypatch):
    """A project with a git that has reftable and hooks in its settings, from anywhere on PATH."""
    for folder in os.get_exec_path():
        if git := shutil.which("git", path=folder):
            version = subprocess.check_output([git, "--version"], text=True).split()[2].split(".")
            if (int(version[0]), int(version[1])) >= (2, 54):
                (project.side / "git").symlink_to(git)
                project.env["PATH"] = f"{project.side}:{project.env['PATH']}"
                monkeypatch.setenv("PATH", project.env["PATH"])
                return project
    pytest.skip("no git 2.54 or later is on PATH")


@pytest.fixture
def reftable(new_git):
    new_git.sh("git init -q -b main --ref-format=reftable")
    return new_git.write({"a": "1\n"}).commit()


@pytest.mark.parametrize("operation", ["cherry-pick", "revert", "merge"])
def test_an_unfinished_operation_is_seen_in_a_reftable(reftable, operation):
    reftable.sh(
        "git switch -qc other; echo 2 > a; git commit -qam 2; git switch -q main; echo 3 > a; git commit -qam 3"
    )
    assert unfinished_operation(reftable.workspace) is None
    reftable.sh(f"! git {operation} other")
    assert unfinished_operation(reftable.workspace) == operation


def test_a_baseline_outlives_its_ref_in_a_reftable(reftable):
    workspace = reftable.write({"draft": "mine"}).workspace
    commit = workspace.commit(workspace.survey().whole, "baseline", None)
    workspace.set_refs({"refs/donewhen/g/baseline": commit})
    backup.keep(workspace, commit)
    reftable.sh("git update-ref -d refs/donewhen/g/baseline; git gc -q --prune=now")
    assert not workspace.has(commit) and workspace.read(backup.revive(workspace, commit), "draft") == b"mine"


def test_work_lands_in_a_reftable_and_no_hook_in_the_settings_runs(reftable):
    reftable.sh("""git config hook.a=b.c.command 'echo >> "$SIDE/ran"'
        for event in reference-transaction post-index-change; do git config --add hook.a=b.c.event $event; done""")
    ship(reftable, "echo 2 > a")
    land(reftable)
    assert reftable.sh("git show HEAD:a") == "2\n" and not (reftable.side / "ran").exists()
    reftable.sh('git branch other; test -e "$SIDE/ran"')


@pytest.mark.parametrize("folder", [".", "app"])
@pytest.mark.parametrize("kind", ["project", "new_git"])
def test_a_sparse_clone_without_blobs_downloads_nothing(request, kind, folder):
    project = request.getfixturevalue(kind)
    project.write({"app/a": "1\n", "far/b": "far away\n"}).commit()
    project.sh("""git config uploadpack.allowFilter true; mv .git "$SIDE/origin"; rm -r app far
        git clone -q --filter=blob:none --sparse "file://$SIDE/origin" .; git sparse-checkout set app
        git config remote.origin.uploadpack 'echo >> "$SIDE/asked"; false'""")
    project.goal_file = project.root / folder / "goal.yaml"
    workspace = project.write({"app/draft": "mine"}).workspace
    tree = workspace.survey().whole
    backup.keep(workspace, workspace.commit(tree, "baseline", None))
    Originals(workspace).remember(tree, workspace.files(tree))
    with project.copy() as copy:
        assert output(copy, "git status --short") == ""
    with at_work(project, "true") as (site, inside):
        assert not site.has_work(inside)
    ship(project, 'echo 2 > "$(git rev-parse --show-toplevel)/app/a"')
    land(project)
    assert project.sh("git diff --name-only --no-renames HEAD~ HEAD") == "app/a\n"
    assert not (project.side / "asked").exists()


@needs("ssh-keygen")
def test_landing_asks_for_the_passphrase_of_a_signing_key(project):
    project.write({"a": "1\n"}).commit()
    ship(project, "echo 2 > a")
    project.sh("""ssh-keygen -q -t ed25519 -N orchard -f "$SIDE/key"; git config gpg.format ssh
        git config user.signingKey "$SIDE/key"; git config commit.gpgSign true""")
    env = {name: value for name, value in project.env.items() if not name.startswith(("SSH_", "DISPLAY"))}
    script = f"import shipping, pathlib; shipping.land_goal(pathlib.Path({str(project.goal_file)!r}))"
    options = {"cwd": Path(__file__).parents[1], "env": env}
    alone = subprocess.run([sys.executable, "-c", script], capture_output=True, start_new_session=True, **options)
    assert b"unlock the key first" in alone.stderr
    person, terminal = os.openpty()
    script = f"import os; os.login_tty({terminal}); {script}"
    with started([sys.executable, "-c", script], project.side / "log", pass_fds=[terminal], **options) as landing:
        assert select.select([person], [], [], 120)[0] and b"passphrase" in os.read(person, 1000)
        os.write(person, b"orchard\n")
        assert landing.wait(120) == 0
    os.close(person)
    os.close(terminal)
    assert "gpgsig" in project.sh("git cat-file commit HEAD")


def test_threads_survey_and_copy_one_workspace_side_by_side(project):
    workspace = project.write({"a": "1\n"}).commit().write({"draft": "mine"}).workspace

    def work(name):
        with copy_of(workspace, workspace.survey(), unconfined(project.root, project.env)) as copy:
            copy.write(name, b"work")
            return copy.workspace.files(copy.workspace.survey().whole)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, "stuvwxyz")) == [["a", "draft", name] for name in "stuvwxyz"]


def test_a_cancellation_ends_a_stalled_git_but_not_one_that_cleans_up(project):
    git = Git(project.root).setting({"alias.stall": "!exec sleep 300", "alias.slow": "!sleep 1; echo done"})
    with cancel.scope() as request:
        Timer(2, request).start()
        with pytest.raises(cancel.Interrupted):
            git("stall")
        assert git("slow") == "done"


def test_git_takes_all_its_input_however_long_it_waits(project):
    stalling = ("-c", "alias.count=!sleep 1; wc -c", "count")
    assert int(Git(project.root).run(*stalling, stdin="x" * 300_000).stdout) == 300_000
