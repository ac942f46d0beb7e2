"""What a branch holds, and how it lands. No server and no agent is needed for that."""

import pytest

from donewhen.errors import UsageError
from donewhen.goal.load import load
from donewhen.state.database import Database
from donewhen.state.reader import Reader
from donewhen.state.sites import open_site, site_of
from donewhen.state.sites.base import Work
from donewhen.state.sites.landing import CannotLand
from shipping import at_work, land, ship
from support import FIX

SECRET = "plum-orchard-lantern"
KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{SECRET}\n"


def pushed(project):
    return project.sh("git rev-list --objects --no-object-names donewhen/g | git cat-file --batch | tr -cd '[:print:]'")


CRYPT = """git config filter.crypt.clean 'tr a-z n-za-m'; git config filter.crypt.smudge 'tr a-z n-za-m'
    echo 'vault filter=crypt' > .gitattributes; echo "$S $PWD/x" > vault; git add -A; git commit -qm vault"""


@pytest.mark.parametrize(
    ("users", "agents"),
    [
        ("echo local >> .gitignore; echo $S > local", ": > .gitignore; git add -A; git commit -qm all"),
        ("echo data/ >> .gitignore; mkdir data; echo $S > data/a", ": > .gitignore; cp data/a data/b"),
        ("echo $S > .env.local", "cp .env.local .env"),
        (f"mkdir deploy; echo '{KEY}' > deploy/id", "git add -f deploy"),
        ('git update-index --skip-worktree pyproject.toml; echo "# $S" >> pyproject.toml', "echo >> pyproject.toml"),
        ('git update-index --assume-unchanged pyproject.toml; echo "# $S" >> pyproject.toml', "git commit -qam all"),
        (CRYPT, "echo more >> vault"),
        (CRYPT, "rm .gitattributes; echo more >> vault"),
        ("true", "git worktree add -q --detach side; echo $S > side/x; git add -A 2> /dev/null"),
    ],
)
def test_nothing_private_is_on_the_branch(shop, users, agents):
    shop.env["S"] = SECRET
    shop.sh(users)
    ship(shop, f"{FIX}; {agents}")
    assert SECRET not in pushed(shop) and "[:-1]" not in shop.sh("git show donewhen/g:shop.py")
    assert not {"goal.yaml", "side"} & set(shop.sh("git ls-tree --name-only donewhen/g").split())


def test_samples_and_keys_for_tests_do_ship_and_no_file_names_the_checkout(shop):
    ship(shop, f"echo A= > .env.example; echo '{KEY}' > tests/key.pem; pwd > where; ln -s $PWD/shop.py link")
    assert shop.sh("git diff --name-only main donewhen/g").split() == [".env.example", "link", "tests/key.pem", "where"]
    assert shop.sh("git show donewhen/g:where donewhen/g:link") == f"{shop.root}\n{shop.root}/shop.py"


def test_landing_commits_the_work_with_the_planned_tests_and_leaves_the_rest_as_it_was(shop):
    shop.write({"tests/test_new.py": "a = 1\n", "draft": "mine\n", "staged": "mine\n"})
    shop.sh("git add staged; echo '# mine' >> shop.py")
    ship(shop, f"{FIX}; echo 'b = 2' >> tests/test_new.py", planned=["tests/test_new.py"])
    land(shop, "Mend it")
    assert shop.sh("git show --name-only --format=%s").split("\n") == [
        "Mend it",
        "",
        "shop.py",
        "tests/test_new.py",
        "",
    ]
    assert shop.sh("git status --short") == " M shop.py\nA  staged\n?? draft\n?? goal.yaml\n"
    assert shop.sh("git diff -U0 shop.py | tail -1; cat tests/test_new.py") == "+# mine\na = 1\nb = 2\n"
    head = shop.sh("git rev-parse HEAD")
    land(shop)
    assert shop.sh("git rev-parse HEAD") == head


@pytest.mark.parametrize(
    ("meanwhile", "said"),
    [
        ("sed -i.bak 's/:-1/:-2/' shop.py; git commit -qam other", "conflicts with main in shop.py"),
        ("sed -i.bak 's/:-1/:-2/' shop.py", "your uncommitted shop.py"),
        ("echo mine > NEWS", "your uncommitted NEWS"),
        ("echo NEWS > .git/info/exclude; echo mine > NEWS", "would overwrite NEWS"),
        ("git switch -q --detach", "switch to the branch"),
        ("git rev-parse HEAD > .git/MERGE_HEAD", "middle of a `git merge`"),
    ],
)
def test_a_landing_that_cannot_be_done_changes_nothing(shop, meanwhile, said):
    ship(shop, f"{FIX}; echo new > NEWS")
    state = "git rev-parse HEAD; git ls-files -s; cat shop.py NEWS || true"
    before = shop.sh(f"{meanwhile}; {state}")
    with pytest.raises(CannotLand, match=said):
        land(shop)
    assert shop.sh(state) == before


def test_unproved_work_has_a_branch_of_its_own_which_a_later_checkout_does_not_overwrite(shop):
    for draft in ("one", "two"):
        with at_work(shop, f"echo {draft} > notes") as (site, workspace):
            with pytest.raises(UsageError, match="no state in this Prefect"):
                site.arrive(workspace, "", None)
            assert "donewhen/unproved/g" in site.rescue(workspace)
            site.checkout.remove()
    assert shop.sh("git for-each-ref --format='%(refname):notes' refs/heads/donewhen | xargs git show") == "two\none\n"


def test_the_users_edits_reach_the_checkout_only_when_they_are_taken(shop):
    shop.write({"tasks.md": "- [ ] One\n"})
    with at_work(shop, "true", tasks="tasks.md") as (first, _):
        shop.write({"tasks.md": "- [ ] Two\n"}).goal(f"cd {shop.root}", tasks="tasks.md")
        second = site_of(load(shop.goal_file), to_run=True)
        assert second.file.goal.checks[0].script == f"cd {first.file.root}"
        assert load(first.file.path).goal == first.file.goal and "One" in (first.file.root / "tasks.md").read_text()
        second.take_users_edits()
        assert load(first.file.path).goal == second.file.goal and "Two" in (first.file.root / "tasks.md").read_text()


def test_a_later_shell_is_led_to_the_checkout_too(shop):
    shop.env["PYTHONPATH"] = str(shop.root)
    with at_work(shop, "true") as (site, workspace):
        env = site.checkout.environment({"PATH": f"/new:{shop.root}/bin"})
    assert env["PYTHONPATH"] == str(workspace.root) and env["PATH"].endswith(f":/new:{workspace.root}/bin")


def test_a_branch_that_a_person_has_built_on_is_not_moved(shop):
    ship(shop, FIX)
    shop.sh("git switch -q donewhen/g; git commit -q --allow-empty -m mine; git switch -q main")
    with pytest.raises(UsageError, match="donewhen/g"):
        ship(shop, "echo more > more")
    assert shop.sh("git log -1 --format=%s donewhen/g") == "mine\n"


def in_a_subfolder(project):
    project.write({"app/main.py": "", "lib/calc.py": "old\n", "lib/gone.py": ""}).commit()
    project.goal_file = project.root / "app/goal.yaml"
    return project


def test_the_branch_has_the_work_beside_a_subfolder_and_nothing_private(shop):
    in_a_subfolder(shop).write({"lib/.env": SECRET, "lib/local": SECRET, ".gitignore": "local\n"})
    ship(shop, "cd ..; echo new > lib/calc.py; rm lib/gone.py; pwd > lib/where; : > .gitignore; git add -Af lib")
    changes = shop.sh("git diff --name-status --no-renames main donewhen/g lib app")
    assert changes == "M\tlib/calc.py\nD\tlib/gone.py\nA\tlib/where\n" and SECRET not in pushed(shop)
    assert shop.sh("git show donewhen/g:lib/where") == f"{shop.root}\n"


def test_unproved_work_beside_a_subfolder_is_rescued(shop):
    with at_work(in_a_subfolder(shop), "true") as (site, workspace):
        assert not site.has_work(workspace)
    with at_work(shop, "echo new > ../lib/calc.py") as (site, workspace):
        site.rescue(workspace)
    assert shop.sh("git show donewhen/unproved/g:lib/calc.py") == "new\n"


def test_of_a_home_folder_in_git_only_the_workspace_is_the_work(shop):
    shop.env["HOME"] = str(shop.root)
    ship(in_a_subfolder(shop), "echo new > main.py")
    assert shop.sh("git diff --name-only main donewhen/g") == "app/main.py\n"


def test_a_workers_commit_has_the_work_beside_a_subfolder_but_not_what_setup_made(shop):
    in_a_subfolder(shop).goal("false", setup="echo made > ../lib/made").commit()
    shop.env["DONEWHEN_ALLOWED_REPOS"] = "*"
    home = shop.side / "home"
    with (
        shop.environment(),
        open_site("app/goal.yaml", str(shop.root)) as site,
        Reader(site, Database(home), home).workspace() as workspace,
    ):
        tip = site.arrive(workspace, "refs/donewhen/g", site.file.goal.meaning)
        (workspace.root / "../lib/calc.py").write_text("new\n")
        site.ship(workspace, Work(workspace.survey().whole, "The work"), tip)
    assert shop.sh("git diff --name-only main donewhen/g") == "lib/calc.py\n"


@pytest.mark.parametrize("folder", ["out", "../out"])
def test_an_ignored_file_that_a_check_names_is_rescued_unless_it_is_the_users(shop, folder):
    in_a_subfolder(shop.write({".gitignore": "out/\n"})).write({f"app/{folder}/theirs": SECRET})
    checks = [{"file": f"{folder}/{name}"} for name in ("report", "theirs")]
    fields = {"requirements": [{"id": "r", "checks": checks}]}
    with at_work(shop, f"echo hours > {folder}/report; echo junk > {folder}/junk", **fields) as (site, workspace):
        site.rescue(workspace)
    assert shop.sh("git diff --name-only main donewhen/unproved/g | xargs -n1 basename") == "report\n"


def ship_task(project, name):
    with at_work(project, f"echo work > {name}") as (site, workspace):
        site.ship(workspace, Work(workspace.survey().whole, name, follows_on=True), None)
        return site.branches


def shipped_while_checked_out(project):
    ship_task(project, "one")
    project.sh("git switch -q donewhen/g")
    ship_task(project, "two")
    return ship_task(project, "three")


def test_a_branch_that_is_checked_out_stays_and_catches_up_later(shop):
    branches = shipped_while_checked_out(shop)
    assert shop.sh("git log -1 --format=%s; git status --short") == "one\n?? goal.yaml\n" and not branches.moved_to()
    shop.sh("git switch -q main")
    branches.catch_up()
    assert shop.sh("git log --format=%s main..donewhen/g").split() == ["three", "two", "one"]
    shop.sh("git branch -f donewhen/g donewhen/g~2")
    assert branches.moved_to() == shop.sh("git rev-parse donewhen/g").strip()


@pytest.mark.parametrize("theirs", [[], ["mine"]])
def test_all_that_was_shipped_lands_though_the_branch_was_checked_out(shop, theirs):
    shipped_while_checked_out(shop)
    for name in theirs:
        shop.sh(f"echo > {name}; git add {name}; git commit -qm {name}")
    shop.sh("git switch -q main")
    land(shop)
    assert shop.sh("git log --reverse --format=%s").split() == ["work", "one", *theirs, "two", "three"]


def test_proved_work_that_a_checked_out_branch_lacks_is_rescued(shop):
    shipped_while_checked_out(shop)
    with at_work(shop, "true") as (site, workspace):
        spare = site.rescue(workspace).split()[-1]
        site.checkout.remove()
    assert shop.sh(f"git show {spare}:three") == "work\n"


def test_a_plain_folder_is_refused(plain):
    with pytest.raises(UsageError, match="needs a git repository"):
        ship(plain, "true")
