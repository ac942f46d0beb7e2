"""One task of a list: the ordinary loop on a derived goal, with a cursor and a flow run of its own."""

from dataclasses import replace

from donewhen.flows import baselines
from donewhen.flows.loop import judge, pursue
from donewhen.flows.run import Run
from donewhen.flows.takeover import closing_if_cut, recover
from donewhen.goal import task_file, task_goals
from donewhen.proof.rows import Audit
from donewhen.state import list_guard, moves
from donewhen.state.loop import checklist
from donewhen.state.loop.cursor import STOPS, Cursor, Decision, Finished, Move
from donewhen.state.prefect.store import Store
from donewhen.tasks import record
from donewhen.tasks.context import InList
from donewhen.tasks.ship import work_of
from donewhen.value import Value
from donewhen.workspace import history
from donewhen.workspace.merge import merged_with_markers
from donewhen.workspace.workspace import Workspace

_NEIGHBOURS = 30


class Order(Value):
    """What a list tells one of its tasks as it starts it."""

    key: str
    tip: str
    """The commit that the task is to build on."""
    done: tuple[str, ...]
    """The keys of the tasks whose work that commit holds."""
    left: dict[str, float] = {}
    """The time and the cost that it may spend."""
    only_audit: bool = False
    """The task is proved on an older tip, and is only to be audited on this one."""


def run_of(task: Store, workspace: Workspace, done: tuple[str, ...] | None = None, runner: str = "") -> Run:
    """Return a run on a task's own state, with the goal that is derived for it."""
    whole_list = task.top
    tasks = whole_list.tasks
    progress = whole_list.checklist
    key = task.task_key
    if key not in tasks:  # a person has removed it, and its work is only to be put aside
        return Run.of(task, workspace)
    finished = [each for each in (checklist.done(progress, tasks) if done is None else done) if each in tasks]
    at_hand = task_file.as_written(task.file, key, tasks[key])
    results = checklist.results(progress, tasks)
    place = list(tasks).index(key)
    in_list = InList(
        runner=runner,
        examinations=checklist.by_id(whole_list.examinations, {each: tasks[each] for each in finished}),
        task=at_hand,
        neighbours=results[max(place - _NEIGHBOURS, 0) : place] + results[place + 1 : place + 1 + _NEIGHBOURS],
        notes=[(tasks[each].title, note) for each in finished if (note := progress.record(each).note)],
        may_end_red=checklist.may_end_red(progress, tasks, key),
    )
    file = task_goals.for_a_task(task.file, key, at_hand, {tasks[each].id for each in finished})
    return replace(Run.of(task, workspace), file=file, in_list=in_list)


def work_on(run: Run, order: Order, proof_before: Audit | None = None) -> Audit:
    """Run the loop on a task, and leave its work in its cursor for the list to take. Returns the last audit."""
    with run.state.claimed(), closing_if_cut(run):
        recover(run)
        with list_guard.watching(run.state, run.workspace):
            cursor, first = _begin(run, order, proof_before)
            cursor, audit = judge(run, cursor, first) if order.only_audit else pursue(run, cursor, first)
        if checklist.stage_after(cursor.decision) in ("proved", "unsigned", "red"):
            cursor = replace(cursor, finished=_finished(run, cursor, audit))
        run.save(cursor)
        run.read_mail()  # which deletes what the cursor now holds
    run.state.prune()
    return audit


def _begin(run: Run, order: Order, proof_before: Audit | None) -> tuple[Cursor, Audit | None]:
    """Bring the task's work onto the list's tip, under a baseline of that tip. A new task's first audit comes too."""
    whole_list = run.state.top.cursor
    has_begun = run.state.baseline is not None
    if has_begun and run.state.has_own_site and not run.state.cursor.aside and run.state.cursor.began_on != order.tip:
        baselines.put_aside(run)
    cursor = replace(run.state.cursor, finished=None).inherit(whole_list.contract).with_share(order.left)
    if cursor.decision.outcome not in STOPS:
        cursor = cursor.with_decision(Decision())
    if whole_list.requests.guided and whole_list.requests.guidance[-1] not in cursor.requests.guidance:
        cursor = cursor.add_guidance(whole_list.requests.guidance[-1])
    if has_begun and not cursor.aside:
        list_guard.keep(run.state)
        run.secure_baseline()
        return run.save(cursor), None
    _lay_out_the_tip(run, order)
    list_guard.keep(run.state)
    if has_begun:
        return baselines.bring_back(run, replace(cursor, began_on=order.tip), proof_before), None
    baseline, first = baselines.take(run, cursor, proof_before)
    return run.save_baseline(replace(cursor, began_on=order.tip), baseline), first


def _lay_out_the_tip(run: Run, order: Order) -> None:
    """Make the workspace hold the list's tip, and the failing tests that this task is to make pass."""
    workspace = run.workspace
    for older in (run.site.made_at, run.state.cursor.began_on) if run.state.has_own_site else ():
        if older != order.tip and workspace.has(older):
            moves.carry_out(run.state, workspace, Move(older, order.tip))
    for commit in _red_commits(run):
        now = workspace.survey().whole
        tree, _ = merged_with_markers(workspace, f"{commit}^", now, commit, ("newer work", "failing tests"))
        moves.carry_out(run.state, workspace, Move(now, tree))


def _red_commits(run: Run) -> list[str]:
    progress = run.state.checklist
    return [
        progress.record(key).commit for key in checklist.red_before(progress, run.state.top.tasks, run.state.task_key)
    ]


def red_paths(run: Run) -> set[str]:
    """Return the files of the failing tests that this task is to make pass."""
    return {path for commit in _red_commits(run) for path in run.workspace.diff(f"{commit}^", commit)}


def _finished(run: Run, cursor: Cursor, audit: Audit) -> Finished:
    """Keep the task's work as one commit, with the failing tests that it was given."""
    workspace = run.workspace
    work = work_of(run, cursor, audit)
    before = run.baseline.commit
    if paths := red_paths(run):
        before = workspace.commit(history.overlaid(workspace, before, cursor.began_on, only=paths), "The tip", before)
    tree = run.site.as_the_list_has(workspace, before, history.with_files(workspace, work.tree, work.ignored_files))
    commit = workspace.commit(tree, work.message, before)
    record.keep(run, {"finished": commit})
    keys = {task.id: key for key, task in run.state.top.tasks.items()}
    earlier = audit.earlier_examinations.items()
    examinations = {keys[id]: each for id, each in earlier if each != run.in_list.examinations[id]}
    if audit.examination.files:
        examinations[run.state.task_key] = audit.examination
    return Finished(commit, work.tree, work.message, work.ignored_files, examinations)
