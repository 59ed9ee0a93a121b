"""The built-in analyst on a database, with a check that sends a vague answer back."""

import contextlib
import re
import sqlite3
import tempfile
from pathlib import Path

from agent_tui.core import Agent, Resource

SALES = """
CREATE TABLE sales (region TEXT, amount INTEGER);
INSERT INTO sales VALUES ('north', 120), ('south', 80), ('north', 45), ('east', 150);
"""


def gives_a_figure(goal: str, result: str) -> tuple[bool, str]:
    return bool(re.search(r"\d", result)), "State the total as a number."


with tempfile.TemporaryDirectory() as folder:
    shop = Path(folder, "shop.db")
    with contextlib.closing(sqlite3.connect(shop)) as connection:
        connection.executescript(SALES)
    database = Resource("database", shop)
    with Agent(profile="analyst", resources=[database], check=gives_a_figure) as analyst:
        analyst.speak(analyst("Which region sold the most?"))
