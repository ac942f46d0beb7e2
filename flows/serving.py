"""Serves the deployments for one goal, with no checkout and no work pool."""

import asyncio
from typing import Any

from prefect.client.schemas.schedules import CronSchedule
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType

from donewhen.errors import UsageError
from donewhen.flows import completion_audit, drain_inbox, goal_loop, list_task
from donewhen.goal.load import GoalFile
from donewhen.system import cancel


def deployments(file: GoalFile, audit_cron: str | None, drain_cron: str | None) -> list[Any]:
    flows: list[tuple[Any, str, str | None]] = [
        (goal_loop, "run", None),
        (completion_audit, "audit", audit_cron),
        (drain_inbox, "drain", drain_cron),
    ]
    for_tasks: Any = list_task.to_deployment("task", entrypoint_type=EntrypointType.MODULE_PATH)
    return [for_tasks] + [
        flow.to_deployment(
            name,
            parameters={"goal": str(file.path)},
            schedules=_schedules(cron),
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for flow, name, cron in flows
    ]


def _schedules(cron: str | None) -> list[CronSchedule]:
    try:
        return [] if cron is None else [CronSchedule(cron=cron)]
    except ValueError:
        raise UsageError(f"`{cron}` is not a cron schedule. Write five fields, such as '0 3 * * *'") from None


def serve_forever(served: list[Any]) -> None:
    """Run the deployments until the work is cancelled, which raises Interrupted."""
    cancel.run_async(_serve(served))


async def _serve(served: list[Any]) -> None:
    runner = Runner(pause_on_shutdown=True)
    for deployment in served:
        await runner.aadd_deployment(deployment)
    serving = asyncio.create_task(runner.start())
    try:
        await asyncio.shield(serving)
    except asyncio.CancelledError:
        if runner.started:  # unlike cancelling its task, this lets the runs in progress save their state
            await runner.astop()
            await serving
        raise
