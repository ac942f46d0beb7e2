"""Builds the sandboxes in which a goal's checks and agents run."""

import os
import re
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from donewhen.agents import Agent
from donewhen.errors import DonewhenError
from donewhen.goal import project_folders
from donewhen.goal.checks.held_out import HeldOut
from donewhen.goal.load import GoalFile
from donewhen.goal.model import Goal, SandboxPaths
from donewhen.system.place import Place
from donewhen.system.sandbox import Kind, Sandbox, best_kind, usual
from donewhen.system.scratch import scratch_root
from donewhen.workspace.copies.copy import CopiedWorkspace
from donewhen.workspace.git import Git
from donewhen.workspace.repository import Repository
from donewhen.workspace.workspace import Workspace

# In a checkout of donewhen, `flows` and `tasks` are links to folders beside `src`.
_OUR_CODE = [Path(__file__).parents[1] / name for name in (".", "flows", "tasks")]
_GET_BUBBLEWRAP = "install bubblewrap (`apt install bubblewrap`) and allow it to make user namespaces"
_DESCRIPTIONS = {
    "bubblewrap": "Agents and checks run in a sandbox (bubblewrap): they write only in the workspace, "
    "temporary folders and caches, and cannot see your keys; the network stays open.",
    "seatbelt": "Agents and checks run in a sandbox (Seatbelt): they write only in the workspace, "
    "temporary folders and caches, and cannot read your keys; the network stays open.",
    "landlock": "Agents and checks run in a weak sandbox (Landlock), which stops writes outside the workspace, "
    f"temporary folders and caches but hides no file; for a better one, {_GET_BUBBLEWRAP}.",
    None: f"No sandbox works here, so agents and checks may do whatever you may; for one, {_GET_BUBBLEWRAP}.",
}


def kind(goal: Goal) -> Kind | None:
    """Return the sandbox that this goal gets on this machine."""
    return None if goal.sandbox == "off" else best_kind()


def describe(goal: Goal) -> str:
    """Return one sentence that says which sandbox the goal gets, and what to install for a better one."""
    if goal.sandbox == "off":
        return "The sandbox is off, so agents and checks may do whatever you may."
    parts = [_DESCRIPTIONS[kind(goal)].removesuffix(".")]
    chosen = _chosen(goal)
    if kind(goal) and chosen.write:
        parts.append(f"the goal also lets them write {', '.join(chosen.write)}")
    if kind(goal) and chosen.env:
        parts.append(f"the goal gives them your {', '.join(chosen.env)}")
    return "; ".join(parts) + "."


def without_a_goal(workspace: Workspace, env: Mapping[str, str]) -> Place:
    """Return the workspace as a place with the default sandbox."""
    if isinstance(workspace, CopiedWorkspace):
        return Place(workspace.root, env, workspace.sandbox)
    if not best_kind():
        return Place(workspace.root, env, Sandbox())
    root = workspace.root
    top = project_folders.project_top(workspace)
    sandbox = _keeping_donewhen_apart(workspace, top, env).writing(
        *map(Path, ("/tmp", "/dev/shm", tempfile.gettempdir(), env.get("TMPDIR") or "/tmp")),
        *usual.caches(env),
        *project_folders.environments(root, env),
        *project_folders.build_folders(workspace, env),
        top,
    )
    if store := project_folders.pnpm_store(top, env):
        # No hard link crosses a mount, so pnpm would otherwise start a new store inside the project.
        usual.make_folders(store)
        sandbox = sandbox.writing(store)
        env = {"npm_config_store_dir": str(store), "pnpm_config_store_dir": str(store), **env}
    if sandbox.kind == "seatbelt":  # Prefect's hidden home is an error there, on which a project's own Prefect fails
        env = {"PREFECT_HOME": f"{tempfile.gettempdir()}/donewhen-spare-prefect-{os.getuid()}", **env}
    if not workspace.plain:
        repository = workspace.repository
        # What is missing cannot be made read-only.
        usual.make_folders(repository.common_dir / "hooks", repository.common_dir / "refs/donewhen")
        sandbox = sandbox.committing_in(repository.top, repository.git_dir, repository.common_dir)
    allowed = _paths(filter(None, env.get("DONEWHEN_SANDBOX_WRITE", "").split(":")), root, env)
    usual.make_folders(*allowed)
    return Place(root, env, sandbox.writing(*allowed))


def for_checks(file: GoalFile, workspace: Workspace, env: Mapping[str, str]) -> Place:
    """Return the workspace as the place for the goal's checks and its `setup`."""
    if not kind(file.goal):
        if file.goal.sandbox == "required":
            raise DonewhenError(f"the goal requires a sandbox, and none works here. To get one, {_GET_BUBBLEWRAP}")
        return Place(workspace.root, env, Sandbox())
    place = without_a_goal(workspace, env)
    chosen = _chosen(file.goal)
    writable = _paths(chosen.write, file.root, env)
    usual.make_folders(*writable)
    sandbox = place.sandbox.writing(*writable).passing(*chosen.env)
    if checkout := _checkout_folder(file):
        sandbox = _in_a_checkout(sandbox, checkout, file)
    hidden = _with_originals(_paths(chosen.hide, file.root, env), checkout)
    if not any(path.is_relative_to(file.root) for path in (*hidden, *_secrets(file, env))):
        # An envelope's commands put files back from here.
        sandbox = sandbox.showing(workspace.home / "git", workspace.kept_copies)
    return place.confined(replace(sandbox.hiding(*hidden), hidden_by_choice=tuple(hidden)))


def for_agent(file: GoalFile, place: Place, agent: Agent) -> Place:
    """Turn a place for checks, in the workspace or in a copy, into one for this agent."""
    if not place.sandbox.kind:
        return place
    secrets = _with_originals(_secrets(file, place.env), _checkout_folder(file))
    mirror = str(place.root).removesuffix(str(file.root))  # a copy holds each thing at its full path below this
    place = for_planner(place, agent)
    return place.confined(place.sandbox.hiding(*secrets, *(Path(f"{mirror}{path}") for path in secrets)))


def for_planner(place: Place, agent: Agent) -> Place:
    """Turn a place for checks into one for an agent that has no goal yet."""
    if not place.sandbox.kind:
        return place
    own_paths = agent.own_paths(place.env)
    usual.make_folders(*own_paths)
    sandbox = (
        place.sandbox.hiding(*place.sandbox.scratch)
        .keeping_state_in(*own_paths)
        .passing(*agent.login_variables(place.env))
    )
    if snapshot := place.env.get("DONEWHEN_SNAPSHOT"):  # it is the agent's own copy, and is compared afterwards
        sandbox = sandbox.writing(Path(snapshot))
    # The keys that would sign a commit are out of reach.
    count = int(place.env.get("GIT_CONFIG_COUNT") or 0)
    unsigned = {f"GIT_CONFIG_KEY_{count}": "commit.gpgSign", f"GIT_CONFIG_VALUE_{count}": "false"}
    return place.confined(sandbox).with_variables(unsigned | {"GIT_CONFIG_COUNT": str(count + 1)})


def _keeping_donewhen_apart(workspace: Workspace, top: Path, env: Mapping[str, str]) -> Sandbox:
    """Return a sandbox that hides donewhen's state and the user's keys, and in which donewhen's code is read-only."""
    prefect_homes = [Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser(), Path.home() / ".prefect"]
    usual.make_folders(*prefect_homes)  # a command that starts Prefect then gets an empty home, and not an error
    pythons = [
        Path(prefix) for prefix in (sys.prefix, sys.base_prefix) if not Path(prefix).resolve().is_relative_to(top)
    ]
    sandbox = Sandbox(best_kind(), credentials=tuple(usual.credentials(env)), scratch=(workspace.scratch,))
    sandbox = sandbox.hiding(*prefect_homes, workspace.home, scratch_root())
    sandbox = sandbox.reading(workspace.scratch, *_OUR_CODE, *pythons)
    if snapshot := env.get("DONEWHEN_SNAPSHOT"):
        sandbox = sandbox.showing(Path(snapshot))
    return sandbox


def _checkout_folder(file: GoalFile) -> Path | None:
    """With `--branch`, return the folder below which all that was copied stands at its own full path."""
    if not file.users_folder:
        return None
    top = next(each for each in (file.root, *file.root.parents) if str(each).endswith(str(file.users_folder)))
    return Path(str(top).removesuffix(str(file.users_folder)))


def _in_a_checkout(sandbox: Sandbox, checkout: Path, file: GoalFile) -> Sandbox:
    """Return a sandbox in which the whole checkout is writable, but for donewhen's records at its top."""
    assert file.users_folder
    users = [file.users_folder]
    if file.users_folder.is_dir() and (repository := Repository.around(file.users_folder)):
        users += [repository.git_dir, repository.common_dir]
    if file.lists_root and (of_the_list := Repository.around(file.lists_root)):
        users.append(of_the_list.git_dir)  # a task's checkout borrows its objects and settings
    return sandbox.sealing(*users).writing(checkout).reading(*filter(Path.is_file, checkout.iterdir()))


def _with_originals(paths: list[Path], checkout: Path | None) -> list[Path]:
    """Return each path as the user has it and as the checkout has it."""
    if not checkout:
        return paths
    originals = [Path(str(path).removeprefix(str(checkout))) for path in paths]
    return [*originals, *(Path(f"{checkout}{path}") for path in originals)]


def _secrets(file: GoalFile, env: Mapping[str, str]) -> list[Path]:
    """Return the held-out tests, what only hidden checks name outside the workspace, and a goal file outside it."""
    goal = file.goal
    held_out = _paths((check.held_out for check in goal.all_checks if isinstance(check, HeldOut)), file.root, env)
    open_checks = [str(check.stated) for check in goal.all_checks if not check.hidden]
    visible = " ".join([goal.objective, goal.setup or "", *(agent.script for agent in goal.agents), *open_checks])
    scripts = " ".join(check.script or "" for check in goal.hidden_checks)
    words = re.findall(r"""(?<![^\s'"=])(?:~|\.\.)?/[^\s'";:|&<>()]+""", scripts)
    named = _paths((word for word in words if word not in visible), file.root, env)
    if file.users_path and file.users_folder and not file.users_path.is_relative_to(file.users_folder):
        named.append(file.users_path)
    outside = [path for path in (file.path, *named) if not _is_needed(path, file, env)]
    # Git would show a tracked file all the same, and would take it for deleted.
    return [path for path in (*held_out, *outside) if os.path.exists(path) and not _is_tracked(path, file.root)]


def _is_needed(path: Path, file: GoalFile, env: Mapping[str, str]) -> bool:
    """Return whether an agent cannot do without a path: it belongs to the workspace, the system or a toolchain."""
    if (
        path.is_relative_to(file.root)
        or path.parent.name == "bin"
        or path.parts[1:2] in [("dev",), ("proc",), ("etc",)]
    ):
        return True
    folders = [str(file.root), str(usual.home_of(env)), tempfile.gettempdir(), "/tmp", *env.get("PATH", "").split(":")]
    return any(Path(folder).is_relative_to(path) for folder in folders)


def _is_tracked(path: Path, root: Path) -> bool:
    return bool(Git(root)("ls-files", "--", f":(literal){path}", ok=(0, 128)))


def _chosen(goal: Goal) -> SandboxPaths:
    return goal.sandbox if isinstance(goal.sandbox, SandboxPaths) else SandboxPaths()


def _paths(names: Iterable[str], root: Path, env: Mapping[str, str]) -> list[Path]:
    """Return the full paths for names that are relative to the workspace, or start with `~`."""
    expanded = (re.sub(r"^~(?=/|$)", lambda _: str(usual.home_of(env)), name) for name in names)
    return [Path(os.path.normpath(root / name)) for name in expanded]
