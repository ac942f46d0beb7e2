"""What a goal's agents and checks can reach. Every folder here lies under /tmp, which is writable."""

import contextlib
import os
from pathlib import Path

import pytest

from donewhen import tasks
from donewhen.errors import DonewhenError
from donewhen.goal import confinement
from donewhen.goal.load import load
from donewhen.state.sites import checkout
from donewhen.system import process
from donewhen.system.sandbox import best_kind
from donewhen.system.sandbox.rules import Access
from donewhen.workspace.copies.copy import copy_of

with_bubblewrap = pytest.mark.skipif(best_kind() != "bubblewrap", reason="bubblewrap does not work here")

with_a_sandbox = pytest.mark.skipif(not best_kind(), reason="no sandbox works here")


@pytest.fixture
def project(repo):
    home = repo.side / "user"
    repo.env["HOME"] = str(home)
    return repo.write({home / ".ssh/id": "made-up-key", "../held/test_unseen.py": "unseen", "../private/a": "private"})


@contextlib.contextmanager
def places(project):
    """Yields the workspace, the place for checks and the place for the agent."""
    with project.environment():
        reader = project.reader()
        (reader.home / "agent").mkdir(parents=True, exist_ok=True)
        (reader.home / "journal").write_text("our-state")
        with reader.workspace() as workspace:
            env = reader.environment(1, "run") | {"DONEWHEN_USAGE": str(reader.home / "agent/usage.json")}
            place = confinement.for_checks(reader.file, workspace, env)
            yield workspace, place, confinement.for_agent(reader.file, place, reader.file.goal.agents[0])


def said(place, script):
    output = bytearray()
    process.run(["bash", "-c", script], place, timeout=60, stdout=output.extend)
    return output.decode()


def writable(place, *paths):
    return said(place, "".join(f"(: >> {path}) 2> /dev/null && echo {path};" for path in paths)).split()


@with_bubblewrap
def test_no_agent_sees_the_held_out_tests_of_a_later_task(project):
    later = {"id": "b", "objective": "B", "checks": [{"held_out": "../held", "run": "pytest", "hidden": True}]}
    project.goal({"file": "out"}, agent="true", tasks=[{"id": "a", "objective": "A"}, later])
    with places(project) as (_, for_checks, for_agent):
        assert said(for_checks, "cat ../held/*") == "unseen" != said(for_agent, "cat ../held/*")


@with_bubblewrap
def test_an_agent_sees_no_keys_state_scratch_or_hidden_tests(project):
    held_out = {"held_out": "../held", "run": "pytest", "hidden": True}
    project.write({"../other/check.py": "hidden-script", "../open": "for-all"})
    project.goal_file = project.side / "goal.yaml"
    hidden = {"command": "python ../other/check.py", "hidden": True}
    project.goal(held_out, hidden, agent="true", workspace="../work", sandbox={"hide": ["../private"]})
    with places(project) as (workspace, for_checks, for_agent):
        (workspace.scratch / "file").write_text("our-scratch")
        look = f"grep -rhI '' {project.root.parent} {workspace.scratch}; echo '{{\"tokens\": 5}}' > $DONEWHEN_USAGE"
        agent_saw, check_saw = said(for_agent, look), said(for_checks, look)
        assert writable(for_agent, "~/.prefect/prefect.db") and not project.read(f"{project.env['HOME']}/.prefect")
        assert "5" in (workspace.home / "agent/usage.json").read_text()
    for word in ("made-up-key", "our-state", "\nprivate"):
        assert word not in agent_saw + check_saw
    for word in ("unseen", "hidden-script", "held_out", "our-scratch"):
        assert word in check_saw and word not in agent_saw
    assert "for-all" in agent_saw


@with_bubblewrap
def test_an_agent_commits_in_a_linked_worktree_but_leaves_settings_hooks_and_our_refs(project):
    git = project.root / ".git"
    project.sh("git config commit.gpgSign true; git update-ref refs/donewhen/g/a HEAD; git worktree add -q ../linked")
    project.goal_file = project.root.parent / "linked/goal.yaml"
    project.goal("true", agent="true")
    with places(project) as (_, _, place):
        assert not process.run_script("git add -A; git commit -qm mine; git gc -q", place)
        assert not writable(
            place, git / "config", git / "hooks/post-commit", ".git", confinement.__file__, tasks.__file__
        )
        said(place, f"git update-ref -d refs/donewhen/g/a; mv {git} {git}-moved")
    assert project.sh("git log -1 --format=%s linked; git log -1 --format=%s refs/donewhen/g/a") == "mine\nwork\n"


@with_bubblewrap
def test_in_a_copy_the_workspace_is_read_only_and_git_works(project):
    project.goal({"held_out": "../held", "run": "pytest ../held", "hidden": True}, agent="true").write({"new": "new"})
    with places(project) as (workspace, place, _):
        tree = workspace.read_only().survey()
        with copy_of(workspace, tree, place, commands=["pytest ../held"]) as copy:
            file = load(project.goal_file)
            reviewer = confinement.for_agent(file, copy.place, file.goal.agents[0])
            original = f"{project.side}/../work"  # a spelling that is not turned to the copy
            for each in (copy.place, reviewer, confinement.for_checks(file, copy.workspace, copy.place.env)):
                assert writable(each, "new", f"{original}/new", f"{original}/.git/HEAD", ".git/config") == ["new"]
                assert said(each, "git show HEAD:new") == "new"
            assert said(copy.place, "cat ../held/*") == "unseen" and "unseen" not in said(reviewer, "cat ../held/*")


@with_bubblewrap
def test_on_a_branch_the_users_folder_is_read_only(project):
    project.goal({"held_out": "../held", "run": "pytest", "hidden": True}, agent="true").commit()
    with project.environment():
        made = checkout.make(load(project.goal_file))
    with places(project) as (_, _, place):
        assert writable(place, "new", project.root / "new", f"{made.folder}/donewhen-checkout.json") == ["new"]
        assert not process.run_script("git add -A; git commit -qm mine; git show HEAD~:README.md", place)
        assert "unseen" not in said(place, f"cat ../held/* {project.root.parent}/held/*")


KEYS = ["AWS_SECRET_ACCESS_KEY", "GH_TOKEN", "GOOGLE_APPLICATION_CREDENTIALS", "SSH_AUTH_SOCK"]


def keys_in(place):
    return [name for name in KEYS if f"\n{name}=" in "\n" + said(place, "env")]


@with_a_sandbox
def test_only_external_checks_get_credentials_that_the_goal_does_not_name(project):
    project.goal("true", agent="true", sandbox={"env": ["GH_TOKEN"]}).env.update(dict.fromkeys(KEYS, "made-up"))
    with places(project) as (workspace, for_checks, for_agent):
        assert keys_in(for_checks) == keys_in(for_agent) == ["GH_TOKEN"]
        assert keys_in(for_checks.confined(for_checks.sandbox.showing_credentials())) == KEYS
        with copy_of(workspace, workspace.read_only().survey(), for_checks, commands=[]) as copy:
            assert keys_in(copy.place) == ["GH_TOKEN"]
    assert "gives them your GH_TOKEN" in confinement.describe(load(project.goal_file).goal)


@with_a_sandbox
@pytest.mark.parametrize(
    ("agent", "env", "settings", "kept"),
    [
        ({"use": "claude"}, {"CLAUDE_CODE_USE_BEDROCK": "0"}, {}, []),
        ({"use": "claude"}, {"CLAUDE_CODE_USE_BEDROCK": "1"}, {}, ["AWS_SECRET_ACCESS_KEY"]),
        ({"use": "claude"}, {}, {".claude/settings.json": '{"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}'}, [KEYS[2]]),
        ({"use": "codex"}, {}, {".codex/config.toml": 'env_key = "GH_TOKEN"'}, ["GH_TOKEN"]),
        ({"use": "copilot"}, {}, {}, ["GH_TOKEN"]),
        ({"use": "opencode", "model": "amazon-bedrock/a"}, {}, {}, ["AWS_SECRET_ACCESS_KEY"]),
    ],
)
def test_a_preset_keeps_the_credentials_that_it_logs_in_with(project, agent, env, settings, kept):
    project.write({f"{project.env['HOME']}/{name}": content for name, content in settings.items()})
    project.goal("true", agents=[agent]).env.update(dict.fromkeys(KEYS, "made-up") | env)
    with places(project) as (_, for_checks, for_agent):
        assert (keys_in(for_checks), keys_in(for_agent)) == ([], kept)


@with_a_sandbox
@pytest.mark.parametrize("preset", ["claude", "codex", "copilot", "gemini"])
def test_a_preset_may_save_its_login_in_the_keychain(project, preset):
    keychains = Path(project.env["HOME"], "Library/Keychains")
    keychains.mkdir(parents=True)
    with places(project.goal("true", agents=[{"use": preset}])) as (_, for_checks, for_agent):
        assert for_agent.sandbox.rules[keychains] == Access.WRITE and keychains not in for_checks.sandbox.rules


@with_a_sandbox
def test_a_project_can_use_prefect_although_its_home_is_hidden(project):
    project.write({f"{project.env['HOME']}/.prefect/profiles.toml": ""}).goal("true", agent="true")
    with places(project) as (_, place, _):
        assert process.run_script("DO_NOT_TRACK=1 python -c 'from prefect import settings'", place) is None


def test_with_no_sandbox_only_a_goal_that_requires_one_stops(project, monkeypatch):
    monkeypatch.setattr(confinement, "best_kind", lambda: None)
    with places(project.goal("true", agent="true")) as (_, _, place):
        assert said(place, "cat ~/.ssh/id") == "made-up-key"
    goal = load(project.goal_file).goal
    assert confinement.kind(goal) is None and "install bubblewrap" in confinement.describe(goal)
    project.goal("true", agent="true", sandbox="required")
    with pytest.raises(DonewhenError, match="requires a sandbox"), places(project):
        pass


def test_off_confines_nothing(project):
    with places(project.goal("true", agent="true", sandbox="off")) as (_, _, place):
        assert place.sandbox.kind is None and said(place, "cat ~/.ssh/id") == "made-up-key"
    assert os.listdir(project.env["HOME"]) == [".ssh"]
