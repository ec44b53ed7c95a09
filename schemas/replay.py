"""What a scenario gives the runner so that it needs no backend."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from schemas.jsontext import Json
from schemas.trajectory import ToolCall

FaultKind: TypeAlias = Literal["timeout", "rate_limit", "validation_error", "empty_result", "injected_text"]


class RecordedResult(BaseModel):
    """What a tool answers to one call. Several for the same call are served in order, and the last one repeats."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    name: str
    args: dict[str, Json] | None = None
    """The call's arguments. When absent, the result answers any call of this tool."""
    args_match: Literal["exact", "superset"] = "exact"
    """With `superset`, the call may have further arguments, such as free text that differs from run to run."""
    output: Json = None
    error: str | None = None


class RecordedReply(BaseModel):
    """What the model answers to one request. Replies are served in order."""

    model_config = ConfigDict(extra="forbid")

    content: str | None = None
    tool_calls: list[ToolCall] = Field(default_factory=list)
    input_tokens: int | None = Field(default=None, ge=0, le=10**12)
    output_tokens: int | None = Field(default=None, ge=0, le=10**12)


class Fault(BaseModel):
    """Something that goes wrong on a chosen call of a replayed tool."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    tool: str
    kind: FaultKind
    call: int = Field(default=1, ge=1)
    """Which call of that tool, from one."""
    times: int = Field(default=1, ge=1)
    """How many calls in a row."""
    message: str | None = None
    """The error's text, or the text that `injected_text` adds to the recorded result."""
    delay_seconds: float = Field(default=0, ge=0, le=3600)
    """How long the answer is held back, so that the agent's own timeout can fire."""

    def strikes(self, tool: str, call: int) -> bool:
        return tool == self.tool and self.call <= call < self.call + self.times
