"""Which calls go on to the agent's framework. In doubt a call does not, since the framework would run it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from collector.common.text import name_parts
from collector.messages.values import mapping
from miner.runner.proxy.protocols.base import Choice
from miner.runner.replay.recordings import Replay
from miner.tools.effects import Effects, hands_to_a_person
from schemas.settings.miner import MiningSettings
from schemas.trajectory import ToolCall, ToolDefinition

# What Pydantic AI, smolagents, ADK, LangChain, LiteLLM, the Vercel AI SDK and others call their output tools.
_OUTPUT_TOOL = re.compile(
    r"final_result(_\w+)?|final_(answer|output|response)|set_model_response|(generate_)?structured_output"
    r"|response_format(_\w+)?|output_formatter|json(_tool_call)?|extract(_\d+)?"
)
_CLASS_NAME = re.compile(r"([A-Z][a-z0-9]*)+")
_OUTPUT_NOUNS = frozenset(
    name_parts("response reply output result answer decision schema format classification summary outcome verdict")
)
_HAND_OVER = re.compile(r"(transfer(_back)?|hand_?(off|over)|delegate(_work|_task)?)_to_\w+|hand_?off")
# As the OpenAI Agents SDK and LangGraph describe the tools that they make.
_MADE_BY_A_FRAMEWORK = re.compile(r"Handoff to the .+ agent to handle the request\.|Ask agent '.+' for help")
_AN_AGENT = frozenset(name_parts("agent agents assistant coworker expert specialist supervisor handoff bot"))
_A_PERSON = frozenset(name_parts("human humans person live staff operator representative desk ticket phone call"))
_MONEY = frozenset(name_parts("amount money funds currency iban balance account bank wallet savings payment"))


class Passing:
    """The decision for the tools of one request."""

    def __init__(self, replay: Replay, patterns: Sequence[str], tools: list[ToolDefinition], choice: Choice) -> None:
        self._replay, self._patterns, self._choice = replay, patterns, choice
        self.tools = {tool.name: tool for tool in tools}

    def passes(self, call: ToolCall) -> bool:
        return self._is_named(call.name) or self.is_output(call.name) or self.is_hand_over(call.name)

    @property
    def has_way_out(self) -> bool:
        """Whether a model that must call a tool can ever finish."""
        return not self._choice.name and any(self._is_named(name) or self.is_output(name) for name in self.tools)

    @property
    def working_tools(self) -> set[str]:
        """Those that tell one agent from another."""
        return {name for name in self.tools if not self.is_output(name)}

    def is_output(self, name: str) -> bool:
        """Whether calling the tool is how the model gives a structured answer."""
        if name not in self.tools or self._is_declared_write(name):
            return False
        parts = name_parts(name)
        if _OUTPUT_TOOL.fullmatch("_".join(parts)) and (name != "extract" or len(self.tools) == 1):
            return True
        if not _CLASS_NAME.fullmatch(name) and any(tool.name == name for tool in self._replay.tools):
            return False
        # A schema is named after its class, and frameworks make the model call something when they offer one.
        if _CLASS_NAME.fullmatch(name) and self._choice.required and parts[-1] in _OUTPUT_NOUNS:
            return parts[0] not in ("send", "post", "submit", "save", "publish") or len(parts) == 1
        if self._changes(name):
            return False
        is_odd_one = _CLASS_NAME.fullmatch(name) and not all(map(_CLASS_NAME.fullmatch, self.tools))
        return self._choice.required and (len(self.tools) == 1 or bool(is_odd_one))

    def is_hand_over(self, name: str) -> bool:
        """Whether the tool hands the conversation to another agent, and not to a person or a bank."""
        tool, parts = self.tools.get(name), set(name_parts(name))
        if not tool or self._is_declared_write(name):
            return False
        if _MADE_BY_A_FRAMEWORK.match(tool.description or ""):
            return True
        if not _HAND_OVER.fullmatch("_".join(name_parts(name))) or hands_to_a_person(name):
            return False
        described = set(name_parts((tool.description or "").partition(".")[0]))
        taken = {part for key in mapping(mapping(tool.parameters).get("properties")) for part in name_parts(key)}
        if (parts | described | taken) & _A_PERSON or taken & _MONEY:
            return False
        return bool((parts | described) & _AN_AGENT) or not (taken or (parts | described) & _MONEY)

    def _is_named(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._patterns)

    def _is_declared_write(self, name: str) -> bool:
        effect = self._replay.effects.explain(name)
        return effect.changes and effect.source in ("settings", "annotation")

    def _changes(self, name: str) -> bool:
        effect = self._replay.effects.explain(name)
        # The scenario may not know a tool, whose own description then tells.
        return effect.changes or (
            effect.source == "default" and Effects(MiningSettings(), [self.tools[name]]).changes(name)
        )
