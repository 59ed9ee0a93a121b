"""A team on a fixed graph: a profile of our own writes, and the built-in reviewer reads."""

import asyncio

from agent_tui.core import Agent, Profile, Registry, Step


class Writer(Profile):
    name = "writer"
    role = "a technical writer"
    goal = "Write short, exact documents."
    constraints = ["Use at most {words} words."]
    actions = ["read_file", "list_tree", "write_file"]

    def variables(self, message: str) -> dict[str, object]:
        return {"words": 50 if "short" in message else 200}


STEPS = [
    Step(serial_number=1, agent="writer", content="Write OVERVIEW.md: {goal}"),
    Step(serial_number=2, agent="reviewer", content="Check OVERVIEW.md for errors.", rely=[1]),
]


async def main() -> None:
    registry = Registry()
    registry.register(Writer)
    async with Agent(registry=registry, yes=True) as lead:
        await lead.arun_workflow(STEPS, goal="a short overview of this folder")
        for message in lead.history("reviewer"):
            if message.role == "assistant":
                lead.speak(message)


asyncio.run(main())
