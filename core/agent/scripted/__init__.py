"""An agent with no model: it reads the scene's geometry and its own pose, plans a route, and explains each step."""

from clawback.core.agent.scripted.agent import ScriptedAgent

__all__ = ["ScriptedAgent"]
