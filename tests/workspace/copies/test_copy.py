"""Nothing done in a copy reaches the workspace, and a copy runs its own code."""

import os
import shutil
import socket
import types

import pytest

from donewhen.workspace.copies.copy import CopyError, copy_of, oversized
from donewhen.workspace.workspace import Workspace
from support import unconfined
from workspaces import Folder, needs, output, run

DATA = {".gitignore": "data\n", "data/model.bin": "weights", "calc.sh": "a=2 b=3; echo $((a + b))\n"}
FIVE = 'test "$(sh {})" = 5'


def test_ignored_files_are_the_copys_own(project):
    with project.write(DATA).commit().copy() as copy:
        assert output(copy, "cat data/model.bin; echo more >> data/model.bin; rm -r data") == "weights"


def test_each_copy_starts_clean_and_up_to_date(project):
    project.write(DATA | {"data/same": "1", "data/gone": "", "data/folder/x": "x"}).commit()
    with project.copy() as copy:
        inode = (copy.root / "data/same").stat().st_ino
        output(copy, "cp -p data/model.bin t; printf WEIGHTS > data/model.bin; touch -r t data/model.bin; git tag left")
        output(copy, "rm -r data/folder; ln -s .. data/folder; mkdir -p a/b; chmod 0 a calc.sh; touch ../stray")
    project.sh("rm data/gone; echo new > data/new")
    with project.copy() as copy:
        assert output(copy, "cat data/model.bin data/folder/x data/new; sh calc.sh; git tag") == "weightsxnew\n5"
        assert output(copy, "ls . .. data").split() == [
            ".:",
            "calc.sh",
            "data",
            "..:",
            "work",
            "data:",
            "folder",
            "model.bin",
            "new",
            "same",
        ]
        assert (copy.root / "data/same").stat().st_ino == inode


def test_clean_copy_holds_nothing_ignored(project):
    project.write(DATA).commit().write({"new.txt": ""})
    project.env["PYTHONPATH"] = f"{project.root}/data:/elsewhere"
    with project.copy(ignored=False) as copy:
        assert output(copy, "ls").split() == ["calc.sh", "new.txt"]
        assert copy.place.env["PYTHONPATH"] == f"{copy.root}/data:/elsewhere"


@pytest.mark.parametrize("ignored", [True, False])
@pytest.mark.parametrize("pattern", ["data/", "./data", "*.bin"])
def test_shared_data_is_linked_and_never_removed(project, pattern, ignored):
    with project.write(DATA).commit().copy(share=[pattern, "calc.sh"], ignored=ignored) as copy:
        assert (copy.root / "data/model.bin").samefile(project.root / "data/model.bin")
        assert not (copy.root / "calc.sh").is_symlink()
        copy.write("data/model.bin", b"other")


@pytest.mark.parametrize("name", ["work", "my wörk"])
@pytest.mark.parametrize(
    "command",
    ["cd '{root}'; sh check.sh", "sh check.sh", 'sh "$SIDE/check.sh"', "check-it", 'cd "$PROJECT"; sh check.sh', 'cd "$HOME/{name}"; sh check.sh', "cd {link}; " + FIVE.format("calc.sh")],
)  # fmt: skip
def test_full_path_leads_to_the_copy(tmp_path, name, command):
    project = Folder(tmp_path, name)
    script = f"#!/bin/sh\ncd '{project.root}'\n{FIVE.format('calc.sh')}\n"
    project.write(DATA | {"check.sh": script, "../side/check.sh": script, "../side/bin/check-it": script}).commit()
    project.sh('chmod +x "$SIDE/bin/check-it"; ln -s "$PWD" "$SIDE/link"')
    project.env |= {
        "PROJECT": str(project.root),
        "HOME": str(tmp_path),
        "PATH": f"{project.side}/bin:{project.env['PATH']}",
    }
    project.runs_its_own_code(command.format(root=project.root, name=name, link=project.side / "link"), "calc.sh")
    with project.copy() as copy:
        assert output(copy, "git status --porcelain") == ""


def test_only_the_workspaces_own_path_is_translated(project):
    with project.write(DATA).commit().copy() as copy:
        others = f"{project.root}2 {project.root}.bak /mnt{project.root} {copy.root}"
        assert copy.place.translate(others) == others
        assert (
            copy.place.translate(f"-I{project.root}/x file://{project.root}") == f"-I{copy.root}/x file://{copy.root}"
        )


def test_links_lead_to_the_copys_own_files(project):
    project.write(DATA | {"../side/store/big": "outside", "../side/one": "one"})
    project.sh(
        'ln -s "$PWD/calc.sh" full; ln -s ../work/calc.sh round; ln -s "$SIDE/store" store; ln -s ../../side/one data/one'
    )
    project.sh('ln -s "$PWD" "$SIDE/store/back"; ln -s "$SIDE/absent" dangling; ln -s loop loop; ln -s .. up')
    for path in ("full", "round", "store/back/calc.sh", "up/work/calc.sh"):
        project.commit().runs_its_own_code(FIVE.format(path), "calc.sh")
    with project.copy() as copy:
        assert output(copy, "cat store/big data/one; rm store/big; echo > data/one; echo > dangling") == "outsideone"


def test_subfolder_has_its_own_siblings(project):
    project.write({"app/x": "", "lib/calc.sh": DATA["calc.sh"], ".gitignore": "built\n", "built": "1"}).commit()
    project.root /= "app"
    project.runs_its_own_code(FIVE.format("../lib/calc.sh"), "../lib/calc.sh")
    with project.copy() as copy:
        assert output(copy, "cat ../built; rm ../built; git rev-parse --show-prefix") == "1app/"


def test_neighbour_that_a_command_names_stands_beside_the_copy(project):
    project.write(DATA | {"../held-out/check.sh": FIVE.format('"$(dirname "$0")/../work/calc.sh"')}).commit()
    project.runs_its_own_code("sh ../held-out/check.sh", "calc.sh")


def test_plain_folder_is_copied(project):
    project.write(DATA).runs_its_own_code(FIVE.format("calc.sh"), "calc.sh")


def test_sockets_and_unreadable_files_among_the_ignored_are_passed_over(project, monkeypatch):
    project.write(DATA | {"data/secret": "", "data/closed/x": "", "data/listed/x": ""}).commit().sh(
        "mkfifo data/pipe; chmod 0 data/secret data/closed; chmod 400 data/listed"
    )
    monkeypatch.chdir(project.root)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("data/socket")
        with project.copy() as copy:
            assert output(copy, "cat data/model.bin; test ! -e data/pipe") == "weights"
    project.sh("chmod 700 data/closed data/listed")


@needs("make")
def test_make_builds_again_from_the_copys_sources(project):
    project.write({"Makefile": "out: in\n\tcp in out\n", "in": "old", ".gitignore": "out\n"}).commit()
    old = project.sh("git rev-parse HEAD").strip()
    project.write({"in": "new"}).sh("echo stale > out; touch -t 209901010000 out")
    with project.copy() as copy:
        assert output(copy, "make -s; cat out") == "new"
        copy.put(["in"], old)
        assert output(copy, "make -s; cat out") == "old"
        copy.write("in", b"written")
        assert output(copy, "make -s; cat out") == "written"
    with project.copy(commit=old) as copy:
        assert output(copy, "make -s; cat out") == "old"


def test_bytecode_never_stands_in_for_the_source(project):
    project.write({"calc.py": "x = 1\n"}).commit().sh("python -m compileall -q --invalidation-mode unchecked-hash .")
    with project.write({"calc.py": "x = 2\n"}).copy() as copy:
        assert output(copy, "python -c 'import calc; print(calc.x)'") == "2"
        copy.write("calc.py", b"x = 3\n")
        assert output(copy, "python -c 'import calc; print(calc.x)'") == "3"


def test_quick_edit_in_a_copy_outdates_its_bytecode(project):
    project.write({"calc.py": "def add(a, b): return a + b\n"}).commit()
    project.runs_its_own_code("python -S -c 'import calc; assert calc.add(2, 3) == 5'", "calc.py")


def test_commit_copy_has_the_commits_files(project):
    old = project.write(DATA | {"was-file": "f", "was-folder/x": "x"}).commit().sh("git rev-parse HEAD").strip()
    project.sh("rm -r was-*; mkdir was-file new; touch was-file/y was-folder new/z; chmod +x calc.sh")
    with project.copy(commit=old) as copy:
        assert (
            output(copy, "cat was-file was-folder/x data/model.bin; git status --porcelain; test ! -e new")
            == "fxweights"
        )
        assert output(copy, "git rev-parse HEAD") == old


def test_what_cannot_be_kept_apart_is_refused(project):
    project.write(DATA | {"data/pyvenv.cfg": ""}).commit()
    split = f"cd {project.root.parent}/'work'"
    for options, cause in (
        ({"share": ["data"]}, "`share` names"),
        ({"commit": "0" * 40}, "git ls-tree failed"),
        ({"commands": [split]}, "relative path"),
    ):
        with (
            pytest.raises(CopyError, match=cause),
            copy_of(project.workspace, project.workspace.survey(), unconfined(project.root, project.env), **options),
        ):
            pass
    with project.copy() as copy, pytest.raises(CopyError, match="not in the workspace"):
        copy.write("../side", b"")


def test_scratch_inside_the_workspace_is_refused(project):
    project.write(DATA).commit()
    workspace = Workspace(project.root, project.workspace.repository, project.root / "data", project.side, [])
    with (
        pytest.raises(CopyError, match="TMPDIR"),
        copy_of(workspace, workspace.survey(), unconfined(project.root, project.env)),
    ):
        pass


def test_full_disk_is_explained_and_the_next_copy_is_whole(project, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    tree = project.write(DATA).commit().workspace.survey()
    with monkeypatch.context() as patch:
        patch.setattr(os, "utime", full)
        with (
            pytest.raises(CopyError, match=r"No space left.*`share`"),
            copy_of(project.workspace, tree, unconfined(project.root, project.env)),
        ):
            pass
    with project.copy() as copy:
        assert run(copy, "cat data/model.bin calc.sh").stdout == "weights" + DATA["calc.sh"]


def test_oversized_names_big_data_that_is_not_shared(project):
    project.write(
        {
            ".gitignore": "data/\nsmall/\ntarget/\nnode_modules/\n*.db\n",
            "data/a": "",
            "small/a": "",
            "target/a": "",
            "node_modules/a": "",
            "x.db": "",
        }
    ).commit()
    for path in ("data/a", "target/a", "node_modules/a", "x.db"):
        os.truncate(project.root / path, 1_100_000_000)  # a hole, which takes no room
    tree = project.workspace.survey()
    assert oversized(project.workspace, tree, []) == ["data/", "x.db"]
    assert oversized(project.workspace, tree, ["data/a", "*.db"]) == []


def test_home_folder_in_git_is_not_copied_whole(project, monkeypatch):
    project.write({"app/calc.sh": DATA["calc.sh"], ".profile": "kept"}).commit().write({"photos/a": ""})
    monkeypatch.setenv("HOME", str(project.root))
    project.env["HOME"] = str(project.root)
    project.root /= "app"
    with project.copy() as copy:
        assert (
            output(copy, 'test ! -e ../photos; test -e "$HOME/photos"; git status --porcelain; cat ../.profile')
            == "kept"
        )


def test_copy_that_cannot_fit_is_refused_before_it_fills_the_disk(project, monkeypatch):
    project.write(DATA | {"data/big": "x" * 2_000_000}).commit()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=1_000_000))
    with pytest.raises(CopyError, match="No space left for 2 MB"), project.copy():
        pass
