"""An action with a view. Copy this file to .agent-tui/plugins/ to see its chart in the app."""

from collections import Counter

from pydantic import BaseModel, Field

from agent_tui.core import Agent, Chart, Context, Result, action


class Census(BaseModel):
    top: int = Field(5, ge=1, description="How many kinds to show")


@action(read_only=True)
async def count_files(arguments: Census, context: Context) -> Result:
    """Count the workspace's files by extension."""
    files = (path for path in context.workspace.rglob("*") if path.is_file())
    counts = dict(Counter(path.suffix or "(none)" for path in files).most_common(arguments.top))
    chart = Chart(title="Files", labels=list(counts), values=list(counts.values()))
    return Result(", ".join(f"{kind}: {count}" for kind, count in counts.items()), view=chart)


if __name__ == "__main__":
    with Agent(actions=[count_files]) as agent:
        agent.speak(agent("Which kind of file is the most common here?"))
