"""Where the user's own configuration and data live."""

import os
import re
from pathlib import Path

import platformdirs

PROJECT_FOLDER = ".agent-tui"


def config_dir() -> Path:
    return platformdirs.user_config_path("agent-tui")


def data_dir() -> Path:
    return platformdirs.user_data_path("agent-tui")


def workspace_dir(workspace: Path) -> Path:
    """What we keep about one workspace, outside it: tasks, rules, trust and snapshots."""
    import hashlib  # which loads OpenSSL, and would delay the first frame

    digest = hashlib.sha256(os.fsencode(workspace)).hexdigest()[:12]
    name = re.sub(r"[^\w.-]", "_", workspace.name, flags=re.ASCII)[:40]
    return data_dir() / "workspaces" / f"{name}-{digest}"
