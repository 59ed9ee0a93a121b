"""The one way that we run git for ourselves."""

import os
import signal
import subprocess
from pathlib import Path

from .errors import AgentError

# A repository's own config can name programs, and nobody approved our calls.
_NO_PROGRAMS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.recurse": "false",
    "log.showSignature": "false",
}
_NEVER_FILTER = ("branch", "config", "rev-parse", "show-ref", "symbolic-ref")
_KEPT_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH")


def git(folder: Path, *arguments: str, timeout: float = 30) -> str:
    """Run git in `folder` and return its output. Any failure, no git too, is an `AgentError`.

    It has no terminal, no network and no optional locks, and runs none of the repository's hooks,
    file monitors or filters. It blocks, so call it from a thread.
    """
    config = dict(_NO_PROGRAMS)
    if arguments[0] not in _NEVER_FILTER:
        fields = git(folder, "config", "--list", "--name-only", "--show-scope", "-z").split("\0")
        for scope, key in zip(fields[::2], fields[1::2], strict=False):
            if scope in ("local", "worktree") and key.startswith("filter."):
                config[key] = "false" if key.endswith(".required") else ""
    try:
        child = subprocess.Popen(
            ["git", "--no-pager", *arguments],
            cwd=folder,
            env=_environment(config),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise AgentError(f"Cannot run git in {folder}: {error.strerror}.") from None
    with child:
        try:
            output, errors = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise AgentError(f"git {arguments[0]} took over {timeout:g} s in {folder}.") from None
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
    if child.returncode:
        raise AgentError(f"git {arguments[0]} failed: {errors.decode(errors='replace').strip()}")
    return os.fsdecode(output)


def _environment(config: dict[str, str]) -> dict[str, str]:
    # Started from a git hook, we inherit GIT_DIR and GIT_INDEX_FILE, which name another repository.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name in _KEPT_VARIABLES
    }
    environment |= {
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_ALLOW_PROTOCOL": "none",
        "GIT_CONFIG_COUNT": str(len(config)),
    }
    for index, (key, value) in enumerate(config.items()):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return environment
