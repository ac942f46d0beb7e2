"""Works in a goal's checkout, ships and lands, with no server and no agent."""

import contextlib

from donewhen.goal.load import load
from donewhen.state.sites import checkout, site_of
from donewhen.state.sites.base import Work
from donewhen.state.sites.landing import Landing


@contextlib.contextmanager
def at_work(project, script, **fields):
    """Yields the site and its workspace, once `script` has run in the goal's checkout."""
    project.goal("false", **fields)
    with project.environment():
        if not checkout.of(load(project.goal_file)):
            checkout.make(load(project.goal_file))
        state = project.reader()
        project.sh(f"cd {state.file.root}; {script}")
        with state.workspace() as workspace:
            yield state.site, workspace


def ship(project, script, **fields):
    with at_work(project, script, **fields) as (site, workspace):
        site.ship(workspace, Work(workspace.survey().whole, "The work"), None)


def land(project, message=None):
    with project.environment():
        land_goal(project.goal_file, message)


def land_goal(path, message=None):
    site = site_of(load(path))
    with checkout.whole_repository(site.users, checkout.repository_of(site.users)) as users:
        Landing(users, site, message).carry_out()
