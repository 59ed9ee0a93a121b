import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from support.server import ScriptedModel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A scratch home, and an environment with no key, endpoint or proxy of the developer's."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        ours = name.startswith(("OPENAI_", "AZURE_", "AGENT_TUI_", "XDG_", "HF_", "GIT_", "NO_COL"))
        if ours or name.upper().endswith(("_API_KEY", "_API_TOKEN", "_PROXY")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    # Whatever `python` a test's command names, it is this one and not a shim that needs the home.
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return folder


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def model():
    server = ScriptedModel()
    yield server
    server.close()
