"""Google's Agent Development Kit: the GenAI conventions, or its earlier keys with Gemini's own payloads."""

from collector.dialects.base import Dialect, Kind
from collector.dialects.input_output import InputOutputDialect
from collector.messages.payloads import ToolOutput, gemini_result
from schemas.jsontext import Json
from schemas.trajectory import Message

_AT = "gcp.vertex.agent."


class Adk(InputOutputDialect):
    dialect = "adk"
    markers = tuple(_AT + key for key in ("event_id", "invocation_id", "tool_call_args", "tool_response"))
    span_names = ("call_llm",)
    conversation_keys = (_AT + "session_id",)
    # A tool's span has the model's keys too, holding "{}".
    input_keys = (_AT + "tool_call_args", _AT + "llm_request")
    output_keys = (_AT + "tool_response", _AT + "llm_response")

    def kind(self) -> Kind:
        name = self.span.proto.name
        if name == "call_llm":
            return Kind.MODEL
        if name.startswith("execute_tool"):
            return Kind.STEP if "(merged" in name else Kind.TOOL
        return super().kind()

    def prompt(self) -> list[Message] | None:
        # What another agent did is retold in the user's voice.
        return [
            Message(role="assistant", content=m.content) if (m.content or "").startswith("For context:") else m
            for m in super().prompt() or ()
        ] or None

    def arguments(self) -> Json:
        return None if self._content_is_off() else super().arguments()

    def result(self) -> ToolOutput | None:
        return None if self._content_is_off() else gemini_result(super().result())

    def output_of(self, result: Message) -> ToolOutput | None:
        return gemini_result(Dialect.output_of(self, result))

    def _content_is_off(self) -> bool:
        return bool(self.given == {} and self.returned == {})
