import asyncio
import runpy

import pytest
from pydantic import BaseModel
from support import ROOT, until, write
from support.server import call, error, say, stall

from agent_tui.core import (
    Agent,
    AgentError,
    Context,
    Memory,
    Model,
    Msg,
    Profile,
    Step,
    Supervisor,
    Until,
    action,
)

pytestmark = pytest.mark.usefixtures("workspace", "configure")

SYSTEM = Msg("system", "你是一个名为Jarvis的助手。", "system")
TALK = [Msg("Stank", "嗨!", "user"), Msg("Jarvis", "我能为您做些什么吗?", "assistant")]


def example(name, capsys):
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return capsys.readouterr().out


def test_memory_has_the_known_values():
    memory = Memory()
    for given in (SYSTEM, TALK, None, TALK[0]):
        memory.add(given)
    assert (memory.size(), memory.get_memory(recent_n=2), memory.get_memory(0)) == (3, TALK, [])
    memory.get_memory().clear()
    with pytest.raises(IndexError):
        memory.delete([0, 3])
    memory.delete(0)
    assert memory.get_memory(9) == TALK
    memory.delete([0, 1, -1])
    assert memory.size() == 0
    with pytest.raises(ValueError, match="role"):
        Msg("a", "b", "robot")


def test_both_formats():
    assert Model(format="history").format(SYSTEM, TALK) == [
        {"role": "system", "content": SYSTEM.content},
        {
            "role": "user",
            "content": "## Conversation History\nStank: 嗨!\nJarvis: 我能为您做些什么吗?",
        },
    ]
    assert [m["role"] for m in Model().format(SYSTEM, TALK)] == ["system", "user", "assistant"]


async def test_a_model_takes_its_own_endpoint_and_parameters(model):
    model.will(say("one"), say("two"))
    own = Model("mine", base_url=model.url, api_key="sk-mine", temperature=0.5)
    assert (own("hi").text, (await own.acall("hi")).text) == ("one", "two")
    assert (model.requests[0]["model"], model.requests[0]["temperature"]) == ("mine", 0.5)
    assert model.headers[0]["authorization"] == "Bearer sk-mine"


def test_memory_is_the_context_and_a_saved_task_remembers_deletions(model):
    model.otherwise = lambda _: say(f"a{len(model.requests)}")
    with Agent(task="t") as agent:
        agent.observe(Msg("Ann", "seen"))
        assert not model.requests
        answer = agent("q1")
        assert (answer.name, answer.content, answer.role) == ("coder", "a1", "assistant")
        agent.memory.delete(1)
    with Agent(task="t") as agent:
        assert [message.content for message in agent.memory.get_memory()] == ["seen", "a1"]
        agent("q2")
    assert model.heard() == "Ann: seen\na1\nq2"


def test_two_agents_share_a_memory(model):
    model.will(say("ping"), say("pong"))
    memory = Memory()
    with Agent("a", memory=memory) as a, Agent("b", memory=memory) as b:
        b(a("start"))
    assert model.heard() == "start\na: ping"
    assert [message.name for message in memory.get_memory()] == ["user", "a", "b"]


def test_approve_decides_and_a_failure_raises(model, workspace):
    model.will(call("make_dir", path="yes"), call("make_dir", path="no"), error(400, "broke"))
    with Agent(approve=lambda question: "yes" in question.title) as agent:  # noqa: SIM117
        with pytest.raises(AgentError, match="broke"):
            agent("go")
    assert [path.name for path in workspace.iterdir()] == ["yes"]


def test_an_action_gets_its_context_and_its_need_must_be_bound(model):
    class Nothing(BaseModel):
        pass

    def peek(arguments: Nothing, context: Context) -> str:
        return f"{context.extra['mood']} after {context.previous.content}"

    model.will(call("run", command="echo hi"), call("peek"), say("ok"))
    with Agent(profile=Profile(extra={"mood": "calm"}), actions=[action(peek)], yes=True) as agent:
        agent("go")
    assert model.results()[1] == "calm after p1: exited 0\nhi"
    with pytest.raises(AgentError, match="needs a database resource"):
        Agent(actions=[action(needs="database")(peek)])("go")


async def test_cancelling_an_async_call_interrupts_the_turn(model):
    model.will(stall("hm"), say("Next."))
    events = []
    async with Agent(on_event=events.append) as agent:
        first = asyncio.create_task(agent.acall("one"))
        await until(lambda: model.requests)
        first.cancel()
        assert (await agent.acall("two")).content == "Next."
    assert [e.outcome for e in events if e.type == "turn_ended"] == ["interrupted", "done"]


async def test_reply_may_be_overridden_with_async_def():
    class Echo(Agent):
        async def reply(self, msg=None):
            return Msg(self.name, msg.content, "assistant")

    assert (await Echo().acall("hi")).content == "hi"
    assert (await asyncio.to_thread(Echo(), "ho")).content == "ho"


def test_a_plan_from_python_and_its_history(model):
    model.will(say('[{"agent": "tester", "content": "probe"}]'), say("probed"))
    with Agent(yes=True) as agent:
        assert "probed" in agent.plan("check it").content
        assert [message.name for message in agent.history(step=1)] == ["coder", "tester"]
        assert agent.history("coder", "tester") == agent.history("tester")
        with pytest.raises(AgentError, match="cycle"):
            agent.run_workflow([Step(serial_number=1, agent="coder", content="x", rely=[1])])


async def test_the_supervisor_works_by_itself(tmp_path):
    supervisor = Supervisor(tmp_path)
    try:
        process = await supervisor.start("echo ready; sleep 600", cwd=tmp_path)
        assert "ready" in (await process.wait(Until.parse("output:ready"))).output
    finally:
        await supervisor.close()
    assert not process.alive


def test_the_example_that_overrides_reply(model, capsys):
    model.will(say("101."), say("103."))
    assert example("own_reply.py", capsys) == "Jarvis: 101.\nJarvis: 103.\n"
    assert model.heard().endswith("Jarvis: 101.\nuser: And the next one?")


def test_the_example_with_a_custom_action(model, workspace, capsys):
    write(workspace / "a.py", "")
    model.will(call("count_files"), say("Python."))
    assert example("custom_action.py", capsys) == "coder: Python.\n"
    assert model.results() == [".py: 1"]


def test_the_example_analyst(model, capsys):
    sql = "SELECT region, sum(amount) FROM sales GROUP BY 1 ORDER BY 2 DESC LIMIT 1"
    model.will(call("query", query=sql), say("North."), say("North, with 165."))
    assert example("sql_analyst.py", capsys) == "analyst: North, with 165.\n"
    assert "north | 165" in model.results()[0]


def test_the_example_team(model, workspace, capsys):
    model.will(call("write_file", path="OVERVIEW.md", content="x"), say("Written."), say("Sound."))
    assert example("team.py", capsys) == "reviewer: Sound.\n"
    assert "at most 50 words" in model.requests[0]["messages"][0]["content"]
    assert (workspace / "OVERVIEW.md").exists()
