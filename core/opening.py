"""What is settled when a task is opened: its model, its folder, its undo and its loose ends."""

import hashlib
import os
from collections.abc import Collection
from pathlib import Path

from ..executors.processes import prune_logs
from .agents.registry import Registry
from .config.places import workspace_dir
from .errors import UsageError
from .events import FilesChanged, Note, Notice
from .models.endpoints import resolve
from .project import Project
from .tasks.store import LOG, PROCESSES
from .tasks.task import Task
from .undo import Journal, Restoration


def choose(project: Project, task: Task, registry: Registry) -> tuple[str | None, str]:
    """The model and the agent: a flag first, then what the user chose in this task before.

    The mode is not carried over, since a log that came with a repository could then loosen it.
    """
    options, before = project.options, task.state.choices
    agent = project.settings.agent.name
    if before.agent and not options.agent:
        known = any(profile.name == before.agent for profile in registry.profiles())
        agent = before.agent if known else agent
        task.warnings += [] if known else [f"The agent {before.agent} is gone, so {agent} goes on."]
    if options.model or options.base_url or options.local or not before.model:
        return options.model, agent
    try:
        resolve(project.settings, before.model)
    except UsageError as error:
        task.warnings.append(f"This task's model, {before.model}, cannot be used. {error}")
        return None, agent
    return before.model, agent


def enter(project: Project, task: Task) -> tuple[Path, str | None]:
    """The folder to work in, and its git branch if it is a worktree of this task's own."""
    workspace = project.workspace
    try:
        workspace.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"paths.work_dir: cannot use {workspace} as a folder: {error.strerror}. Name another."
        ) from None
    if not (project.options.isolate or task.state.choices.folder):
        return workspace, None
    from ..executors.worktrees import isolate

    # The place is worked out, never read from the log, which a repository could have supplied.
    store = hashlib.sha256(os.fsencode(project.store.root)).hexdigest()[:6]
    isolation = isolate(
        workspace, workspace_dir(workspace) / "folders" / f"{task.id}-{store}", task.id
    )
    return isolation.folder, isolation.branch


def journal_of(project: Project, task: Task, workspace: Path) -> Journal:
    settings = project.settings
    ours = [project.store.root, *map(Path, filter(None, [settings.logging.log_file]))]
    return Journal(workspace, settings.undo, task.emit, lambda: task.events, ours)


def recover(task: Task) -> None:
    """Close what a crash left open. Nothing is run again."""
    ended = [
        process.name
        for process in task.state.processes.values()
        if process.alive and not process.released and process.owner != "system"
    ]
    for event in task.state.after_crash():
        task.emit(event)
    if ended:
        task.emit(ended_note(ended))
    if task.state.plan:
        task.emit(Notice(text="This task has an unfinished plan. /plan goes on with it."))


def prune(project: Project, task: Task) -> None:
    """Delete the old command output of this workspace's other tasks."""
    days = project.settings.program_execution.log_retention_days
    for log in project.store.root.glob(f"*/{LOG}"):
        folder = log.with_name(PROCESSES)
        if folder != task.process_dir and not (folder.is_symlink() or log.parent.is_symlink()):
            prune_logs(folder, days)


async def restore(
    task: Task, journal: Journal, restoration: Restoration, leave_out: Collection[str]
) -> FilesChanged:
    """Undo or redo, and tell the model."""
    done = await journal.apply(restoration, leave_out)
    if paths := ", ".join(change.path for change in done.changes[:40]):
        verb = "redid" if done.by == "redo" else "undid"
        task.emit(Note(source="undo", text=f"The user {verb} your changes to: {paths}"))
    await task.sync()
    return done


def ended_note(names: list[str]) -> Note:
    text = f"These commands ended when agent-tui stopped: {', '.join(names)}."
    return Note(source="process", text=text)
