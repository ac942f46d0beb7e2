"""What `attach` leaves in the goal's home, so that the hook can tell at once whether it is wanted.

No verdict rests on it: without it the hook stands aside, and nothing is proved. It imports next to nothing.
"""

import contextlib
from pathlib import Path


class SessionFiles:
    def __init__(self, home: Path) -> None:
        self.folder = home / "attached"
        self.contract = self.folder / "contract.md"
        """What a new session is told. It is there for as long as stops are to be judged."""
        self.session = self.folder / "session"
        """Names the first session that was met. It is touched whenever the agent is sent to work."""
        self.workspace = self.folder / "workspace"
        """A link to the goal's workspace."""
        self.server = self.folder / "server"
        """Names the embedded server that is kept for the session."""
        self.server_log = self.folder / "server.log"

    def covers(self, started_in: str) -> bool:
        """Tell whether a session works on the goal. The settings with the hook get copied to other worktrees too."""
        if not self.workspace.is_dir():
            return True
        theirs = _worktree_of(Path(started_in))
        ours = _worktree_of(self.workspace)
        if not theirs or theirs == ours:
            return True
        link = theirs / ".git"  # a submodule, or a repository that lies in the workspace, is part of it
        is_linked = link.is_file() and Path(link.read_text("utf-8", "replace").strip()).parent.name == "worktrees"
        return theirs.is_relative_to(self.workspace.resolve()) and not is_linked

    def approved(self, goal: Path) -> Path:
        """Return the path of the goal file as it was approved. The session may edit the real one."""
        return self.folder / "goal" / goal.name

    def meet(self, session: str) -> bool:
        """Tell whether the goal is this session's. The first to ask gets it."""
        if not self.contract.exists():
            return False
        with contextlib.suppress(FileExistsError), self.session.open("x", encoding="utf-8") as file:
            file.write(session)
        return self.session.read_text("utf-8") == session

    def close(self) -> None:
        self.contract.unlink(missing_ok=True)


def _worktree_of(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
