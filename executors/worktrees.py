"""A working folder of a task's own, so that several tasks can run side by side."""

import contextlib
import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from .errors import AgentError
from .files.ignore import Ignore, walk
from .git import git

MAX_PATHS = 50_000
MAX_BYTES = 2**30
CHECKOUT_SECONDS = 600


@dataclass(frozen=True)
class Isolation:
    folder: Path
    branch: str | None  # none for a plain copy


def isolate(workspace: Path, folder: Path, task_id: str) -> Isolation:
    """Make `folder` a worktree of the workspace's repository, or else a copy of the workspace.

    If it is one already, it is returned as it stands. This blocks, so call it from a thread.
    """
    workspace, folder = workspace.resolve(), folder.resolve()
    prefix = _place_in_repository(workspace)
    try:
        if not folder.is_dir() or not any(folder.iterdir()):
            folder.parent.mkdir(parents=True, exist_ok=True)
            if prefix is None:
                _copy(workspace, folder)
            else:
                _add_worktree(workspace, folder, task_id)
        if not (folder / ".git").is_file():
            return Isolation(folder, None)
        inner = folder / (prefix or "")
        inner.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise AgentError(f"Cannot make the task's folder {folder}: {error}") from None
    return Isolation(inner, git(folder, "rev-parse", "--abbrev-ref", "HEAD").strip())


def merge_advice(workspace: Path, folder: Path, branch: str | None) -> str:
    """The commands that bring a task's work home."""
    home, away = shlex.quote(str(workspace)), shlex.quote(str(folder))
    if branch is None:
        return (
            f"This task works on a copy, in {folder}. To compare it, then take its files:\n"
            f"  diff -ru {home} {away}\n"
            f"  cp -a {away}/. {home}\n"
            "Copying overwrites your later edits, and deletes nothing."
        )
    top = next((path for path in (folder, *folder.parents) if (path / ".git").is_file()), folder)
    name = shlex.quote(branch)
    return (
        f"This task works on the branch {branch}, in {folder}. "
        "It started from your last commit, without uncommitted changes. To merge and clean up:\n"
        f"  git -C {away} add -A && git -C {away} commit\n"
        f"  git -C {home} merge {name}\n"
        f"  git -C {home} worktree remove {shlex.quote(str(top))} && git -C {home} branch -d {name}"
    )


def _place_in_repository(workspace: Path) -> str | None:
    """The workspace's path in its repository, if the last commit holds it."""
    try:
        git(workspace, "rev-parse", "--verify", "HEAD:./")
        return git(workspace, "rev-parse", "--show-prefix").removesuffix("\n")
    except AgentError:
        return None


def _add_worktree(workspace: Path, folder: Path, task_id: str) -> None:
    # Git still knows the branch of a folder that was deleted, so the task gets its commits back.
    known = git(workspace, "worktree", "list", "--porcelain")
    mine = re.search(
        rf"^worktree {re.escape(str(folder))}\n.*\nbranch refs/heads/(.*)", known, re.MULTILINE
    )
    branch = ("--force", mine[1]) if mine else ("-b", _branch(workspace, task_id))
    git(workspace, "worktree", "add", "--no-checkout", str(folder), *branch)
    try:
        # From inside, so that filters which only the new worktree's config names are off too.
        git(folder, "reset", "--hard", "--quiet", timeout=CHECKOUT_SECONDS)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _branch(workspace: Path, task_id: str) -> str:
    """A name that no branch has: another subfolder or a deleted task may have used this id."""
    taken = git(workspace, "branch", "--format=%(refname:lstrip=2)").split()
    slug = re.sub(r"[^\w-]", "-", task_id)
    first = f"agent-tui-{slug}" if "agent-tui" in taken else f"agent-tui/{slug}"
    names = [first, *(f"{first}-{number}" for number in range(2, len(taken) + 3))]
    return next(name for name in names if name not in taken)


def _copy(workspace: Path, folder: Path) -> None:
    if Path.home().resolve().is_relative_to(workspace):
        raise AgentError("--isolate would copy your home folder. Start in a project's folder.")
    entries: list[tuple[str, os.DirEntry[str]]] = []
    size = 0
    # Tasks may be kept inside the workspace, and are no part of the project.
    ours = f"{folder.parent}/" if workspace in folder.parent.parents else f"{folder}.partial"
    for path, entry in walk(workspace, Ignore(workspace)):
        if not entry.path.startswith(ours):
            entries.append((path, entry))
            size += entry.stat(follow_symlinks=False).st_size
        if len(entries) > MAX_PATHS or size > MAX_BYTES:
            raise AgentError(
                f"--isolate copies at most {MAX_PATHS:,} paths and {MAX_BYTES // 2**30} GB. "
                "List large folders in .gitignore, or commit the project to git."
            )
    # Under another name until it is whole, lest a resume take half a copy for the task's folder.
    draft = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    for path, entry in entries:
        if entry.is_dir(follow_symlinks=False):
            (draft / path).mkdir()
        elif entry.is_symlink() or entry.is_file():
            with contextlib.suppress(FileNotFoundError):
                shutil.copy2(entry.path, draft / path, follow_symlinks=False)
    draft.replace(folder)
