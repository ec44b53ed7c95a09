"""The tools of one service, as its conversations show them."""

from typing import NamedTuple

from miner.mining.conversation import Conversation
from miner.tools.effects import Effects
from schemas.settings.miner import MiningSettings
from schemas.trajectory import ToolDefinition


class _Sighting(NamedTuple):
    order: tuple[float, str]  # when, and in which turn
    tool: ToolDefinition


class Toolbox:
    """The latest definition of each tool stands, in whatever order the conversations were read."""

    def __init__(self) -> None:
        self._offered: dict[str, _Sighting] = {}
        self._answered: set[str] = set()

    def note(self, conversation: Conversation) -> None:
        last = conversation.turns[-1]
        order = (last.started_at.timestamp(), last.id)
        for tool in last.tools or ():
            self._keep(_Sighting(order, tool))
        self._answered.update(call.name for call in conversation.calls if call.result and call.error is None)

    def merge(self, other: "Toolbox") -> None:
        for sighting in other._offered.values():
            self._keep(sighting)
        self._answered |= other._answered

    def reads(self, settings: MiningSettings) -> list[str]:
        """The names of those that change nothing."""
        effects = Effects(settings, (it.tool for it in self._offered.values()))
        return sorted(name for name in self._answered.union(self._offered) if not effects.changes(name))

    def _keep(self, sighting: _Sighting) -> None:
        known = self._offered.get(sighting.tool.name)
        if known is None or known.order < sighting.order:
            self._offered[sighting.tool.name] = sighting
