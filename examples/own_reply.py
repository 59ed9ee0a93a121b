"""An agent that overrides `reply`, with its own memory and model. It uses no tools."""

from agent_tui.core import Agent, Model, Msg


class Jarvis(Agent):
    persona = Msg("system", "You are Jarvis. Answer in one sentence.", "system")

    def reply(self, msg: Msg | None = None) -> Msg:
        self.memory.add(msg)
        prompt = self.model.format(self.persona, self.memory.get_memory(recent_n=10))
        answer = Msg(self.name, self.model(prompt).text, "assistant")
        self.memory.add(answer)
        self.speak(answer)
        return answer


jarvis = Jarvis("Jarvis", model=Model(format="history"))
jarvis(Msg("user", "Name a prime above 100.", "user"))
jarvis(Msg("user", "And the next one?", "user"))
