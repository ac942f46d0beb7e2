"""Merges of trees, in a workspace that is a subfolder."""

import pytest

from donewhen.workspace.merge import Conflict, merged, merged_with_markers
from donewhen.workspace.repository import Repository
from donewhen.workspace.workspace import Workspace


def sides(repo, ours, theirs):
    """Returns the workspace, the base, and the commit that each script makes of it."""
    repo.write({"app/a": "1\n2\n3\n", "app/keep": "", "lib": "lib\n"}).commit()
    for name, script in (("ours", ours), ("theirs", theirs)):
        repo.sh(f"git switch -qc {name} main; cd app; {script}; git add -A ..; git commit -qm {name}")
    root = repo.root / "app"
    return Workspace(root, Repository.around(root), repo.side, repo.side, []), "main", "ours", "theirs"


@pytest.mark.parametrize(
    ("ours", "theirs", "path", "content"),
    [
        ("echo o > a", "echo t > a", "a", b"<<<<<<< mine\no\n=======\nt\n>>>>>>> yours\n"),
        ("echo o > new", "echo t > new", "new", b"<<<<<<< mine\no\n=======\nt\n>>>>>>> yours\n"),
        (r"printf 'o\0' > a", r"printf 't\0' > a", "a", b"t\0"),
        ("rm a", "echo t > a", "a", b"t\n"),
        ("echo o > a", "rm a", "a", b"o\n"),
        ("echo o > ../lib", "rm ../lib", "../lib", b"o\n"),
    ],
)
def test_a_conflict_is_named_and_keeps_content(repo, ours, theirs, path, content):
    workspace, *commits = sides(repo, ours, theirs)
    tree, conflicts = merged_with_markers(workspace, *commits, ("mine", "yours"))
    assert (conflicts, workspace.read(tree, path)) == ([path], content)


@pytest.mark.parametrize("name", ["a", "new"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_file_and_a_folder_of_one_name_are_both_kept(repo, name, order):
    scripts = [f"echo file > {name}", f"rm -f {name}; mkdir {name}; echo inner > {name}/b"]
    workspace, *commits = sides(repo, *scripts[::order])
    tree, _ = merged_with_markers(workspace, *commits, ("mine", "yours"))
    assert {b"file\n", b"inner\n"} <= {workspace.read(tree, path) for path in workspace.files(tree)}
    with pytest.raises(Conflict) as raised:
        merged(workspace, *commits)
    assert raised.value.paths == [name]


def test_changes_that_do_not_meet_are_all_taken(repo):
    ours = r"printf 'o\n2\n3\n' > a; chmod +x a"
    workspace, *commits = sides(repo, ours, r"printf '1\n2\nt\n' > a; rm keep; mkdir keep; echo k > keep/k")
    tree = merged(workspace, *commits)
    assert (workspace.read(tree, "a"), workspace.files(tree)) == (b"o\n2\nt\n", ["a", "keep/k"])
    assert repo.sh(f"git ls-tree {tree} app/a").startswith("100755")
