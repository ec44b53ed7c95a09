"""What a span says, in terms that no dialect owns. A dialect is a subclass, and each fact is read only if asked for."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import ClassVar, cast

from opentelemetry.proto.trace.v1.trace_pb2 import Status

from collector.messages.payloads import ToolOutput, read_tool_result
from collector.messages.usage import Usage
from collector.messages.values import identifier, text
from collector.otlp.records import Attributes, Log, Span, decode_attributes
from schemas.jsontext import Json
from schemas.trajectory import Document, Gap, Message


class Kind(Enum):
    MODEL = auto()  # one call to a model
    TOOL = auto()  # one execution of a tool
    AGENT = auto()  # one invocation of an agent
    STEP = auto()  # a workflow, a chain or other plumbing of a framework
    RETRIEVAL = auto()  # one search for documents
    RERANK = auto()  # a choice among documents that were found
    ASIDE = auto()  # work within the run that is not the conversation, such as a guardrail
    EVALUATION = auto()  # a judgement on the run: nothing under it is part of the run
    OTHER = auto()


SEARCH_KINDS = (Kind.RETRIEVAL, Kind.RERANK)

# Exceptions that frameworks raise to pause or redirect a run.
_PAUSES = "GraphInterrupt|NodeInterrupt|InterruptException|ToolInterruptError|CallDeferred|ApprovalRequired"
_PAUSE = re.compile(rf"(?:[\w.]+\.)?({_PAUSES})\b|[(\[]Interrupt\(value=")
_CONTROL_FLOW = re.compile(rf"{_PAUSE.pattern}|(?:[\w.]+\.)?(GraphBubbleUp|ParentCommand|GeneratorExit)\b")
_STACK_TRACE = re.compile(r"Traceback \(most recent call last\)|\n\n\w*Error: [^\n]{0,500}\n {2,8}at |\n {2,8}at ")
_FAILED = Status.STATUS_CODE_ERROR


class _PackedAttributes:
    """Stands in where a dialect keeps none of its own, as it must not for a packed span."""

    def __get__(self, facts: "Dialect", _: type) -> Attributes:
        return facts.span.attributes


class Dialect:
    """As it stands, this class reads a span that no dialect claims. None always means that the span does not say."""

    dialect: ClassVar[str] = ""
    # A span is claimed if its scope's name holds `scope`, and it has one of the `markers` or a name that starts so.
    scope: ClassVar[str] = ""
    markers: ClassVar[tuple[str, ...]] = ()
    span_names: ClassVar[tuple[str, ...]] = ()
    # Where the dialect puts ids, and the prefixes under which it puts an application's own metadata.
    conversation_keys: ClassVar[tuple[str, ...]] = ()
    user_keys: ClassVar[tuple[str, ...]] = ()
    prompt_version_keys: ClassVar[tuple[str, ...]] = ()
    metadata_prefixes: ClassVar[tuple[str, ...]] = ()
    answer_is_exact: ClassVar[bool] = False  # whether `answer` outranks the last thing that the model said
    is_lossy: ClassVar[bool] = False  # whether any other span for the same call tells it better
    is_transport: ClassVar[bool] = False  # whether a tool span only carries a call that some agent made elsewhere
    is_whole_turn: ClassVar[bool] = False  # whether its sender says that an agent's span is one turn, and all of it

    lacks: tuple[Gap, ...] = ()  # what the span itself knows to be missing
    was_cut = False  # set on finding JSON that a length limit cut short
    lost_history = False  # set on finding only placeholders for earlier messages

    attributes = cast(Attributes, _PackedAttributes())

    def __init__(self, span: Span, logs: Sequence[Log]) -> None:
        self.span, self.logs = span, logs
        if not span.pieces:
            self.attributes = span.attributes

    def kind(self) -> Kind:
        return Kind.OTHER

    def is_timed(self) -> bool:
        """Spans made from a chat log have made-up times."""
        return "failmine.untimed" not in self.attributes

    def error(self) -> str | None:
        """Why the span failed."""
        proto = self.span.proto
        if proto.status.code != _FAILED and not self.flags_error():
            return None
        name, message = self._exception()
        if _CONTROL_FLOW.match(name or "") or _CONTROL_FLOW.match(message):
            return None
        return _STACK_TRACE.split(message, maxsplit=1)[0].strip() or name or UNEXPLAINED

    def _exception(self) -> tuple[str | None, str]:
        """Its type and message. The GenAI conventions send it as a log record, named after the operation."""
        proto = self.span.proto
        raised = next((decode_attributes(e.attributes) for e in proto.events if _is_exception(e.name)), None)
        raised = raised or next((log.attributes for log in reversed(self.logs) if _is_exception(log.event_name)), {})
        name = text(raised.get("exception.type")) or identifier(self.attributes.get("error.type"))
        message = text(raised.get("exception.message")) or text(self.attributes.get("error.message"))
        return name, message or proto.status.message

    def flags_error(self) -> bool:
        """Whether the span failed although its status does not say so."""
        return "error.type" in self.attributes and bool(self.attributes["error.type"])

    # Of a model call or an agent

    def prompt(self) -> list[Message] | None:
        """All that was sent, instructions and history included."""
        return None

    def reply(self) -> list[Message] | None:
        """What came back: the assistant's message, and the results of any tools that the provider ran."""
        return None

    def instructions(self) -> str | None:
        """The system prompt, where it is kept apart from the messages."""
        return None

    def definitions(self) -> Json:
        """The tools on offer, for `read_definitions`. Text, or a tuple of texts, is parsed once for all spans."""
        return None

    def usage(self) -> Usage | None:
        return None

    def cost(self) -> float | None:
        return None

    def model(self) -> str | None:
        return None

    def provider(self) -> str | None:
        return None

    def response_id(self) -> str | None:
        return None

    def finish_reason(self) -> str | None:
        return None

    def fetches_response(self) -> bool:
        """Whether it calls no model, but collects the reply to an earlier call."""
        return False

    def has_content_elsewhere(self) -> bool:
        """Whether it only says where its messages were uploaded."""
        return False

    def output_of(self, result: Message) -> ToolOutput | None:
        """What a tool returned, given the message that showed it to this model call."""
        found = read_tool_result(result.content)
        return ToolOutput(found and found.output, True) if result.is_error else found

    # Of a retrieval or a reranking

    def retriever(self) -> str | None:
        return self.span.proto.name or None

    def query(self) -> str | None:
        return None

    def documents(self) -> list[Document] | None:
        """What it returned. Empty only if the span says that nothing was found."""
        return None

    def candidates(self) -> list[Document] | None:
        """What a reranker was given."""
        return None

    # Of an agent or a workflow

    def agent(self) -> str | None:
        return None

    def questions(self) -> list[str]:
        """Texts among the inputs, one of which may be the user's message."""
        return []

    def answer(self) -> str | None:
        return None

    def is_workflow(self) -> bool:
        """Whether it is a workflow that holds a turn's messages, and so a run even with nothing under it."""
        return False

    # Of a tool

    def tool(self) -> str | None:
        return None

    def call_id(self) -> str | None:
        return None

    def arguments(self) -> Json:
        return None

    def result(self) -> ToolOutput | None:
        return None

    def paused(self) -> bool:
        """Whether it stopped to wait, as for approval. Its status need not be an error."""
        proto = self.span.proto
        if not (proto.events or proto.status.message or self.logs or "error.type" in self.attributes):
            return False
        return any(_PAUSE.match(words or "") for words in self._exception())


def _is_exception(event: str) -> bool:
    return event == "exception" or (event.startswith("gen_ai.") and event.endswith(".exception"))


UNEXPLAINED = "failed"  # the error of a span that gives no reason
