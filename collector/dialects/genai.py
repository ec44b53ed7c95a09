"""OpenTelemetry's GenAI conventions, old and new: content in attributes, in span events or in log records.

Most other dialects send some of these attributes too, and so extend this one.
"""

from collections.abc import Sequence
from typing import ClassVar

from collector.dialects.base import Dialect, Kind
from collector.messages import events, payloads
from collector.messages.documents import read_documents, read_query
from collector.messages.flattened import unflatten
from collector.messages.hosted import is_hosted
from collector.messages.payloads import ToolOutput
from collector.messages.prompt_cache import json_prompt
from collector.messages.reader import read_messages
from collector.messages.usage import Usage, usage_of
from collector.messages.values import (
    amount,
    first,
    identifier,
    mapping,
    parse_json_or_keep,
    parse_literal,
    parse_partial_json,
    sequence,
    text,
)
from collector.otlp.records import Log, Span
from schemas.jsontext import Json
from schemas.trajectory import Document, Message

_KINDS = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "chat.completions", "completion"), Kind.MODEL),
    **dict.fromkeys(("chat.streaming_completions", "text.completions", "responses", "realtime_inference"), Kind.MODEL),
    "execute_tool": Kind.TOOL,
    "invoke_agent": Kind.AGENT,
    **dict.fromkeys(("guardrail_check", "apply_guardrail", "embeddings"), Kind.ASIDE),
    **{f"{verb}_memory": Kind.ASIDE for verb in ("search", "create", "update", "upsert", "delete")},
    **dict.fromkeys(("create_memory_store", "delete_memory_store"), Kind.ASIDE),
    **dict.fromkeys(("retrieval", "retrieve", "vector_db_retrieve"), Kind.RETRIEVAL),
    **dict.fromkeys(("rerank", "rerank_documents"), Kind.RERANK),
    **dict.fromkeys(("evaluation", "evaluate"), Kind.EVALUATION),
}
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
_OUTPUT_TOKENS = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
_CACHE_READ = tuple(f"gen_ai.usage.cache_read{end}" for end in (".input_tokens", "_input_tokens", "_tokens"))
_CACHE_WRITE = tuple(
    f"gen_ai.usage.cache_{verb}{end}"
    for verb in ("write", "creation")
    for end in (".input_tokens", "_input_tokens", "_tokens")
)
_CACHE = frozenset(_CACHE_READ + _CACHE_WRITE)
_ARGUMENTS = ("gen_ai.tool.call.arguments", "gen_ai.tool.arguments", "tool_arguments")
_NO_RESPONSE_ID = "__fake_id__"  # the OpenAI Agents SDK, for any provider without the Responses API
_QUERY = ("gen_ai.retrieval.query.text", "gen_ai.retrieval.query", "gen_ai.rerank.query_text")
_DOCUMENTS = ("gen_ai.retrieval.documents", "gen_ai.rerank.output_documents", "gen_ai.task.output", "ai.ranking")
_RESULT = ("gen_ai.tool.call.result", "gen_ai.tool.result", "tool_response")
_REFERENCES = ("gen_ai.input.messages_ref", "gen_ai.output.messages_ref")
_UNREAD = object()


class GenAI(Dialect):
    dialect = "genai"
    markers: ClassVar[tuple[str, ...]] = (
        "gen_ai.operation.name",
        "gen_ai.request.model",
        "gen_ai.input.messages",
        "gen_ai.tool.name",
        "gen_ai.system",
        "gen_ai.response.model",
    )

    records: Sequence[events.MessageRecord] = ()
    _output: Json = _UNREAD

    def __init__(self, span: Span, logs: Sequence[Log]) -> None:
        super().__init__(span, logs)
        if logs or span.proto.events:
            details, self.records = events.gather_records(span, logs)
            if details:
                self.attributes = details | self.attributes

    def kind(self) -> Kind:
        attributes = self.attributes
        if type(operation := attributes.get("gen_ai.operation.name")) is str:
            return _KINDS.get(operation, Kind.STEP)
        # The first conventions had no operation name, and the limit on attributes may have taken it.
        if GenAI.model(self) or "gen_ai.input.messages" in attributes:
            return Kind.ASIDE if "embed" in f"{self.span.proto.name} {GenAI.model(self)}".lower() else Kind.MODEL
        return Kind.TOOL if "gen_ai.tool.name" in attributes else Kind.STEP

    def structure(self, key: str, partial: bool = False) -> Json:
        """An attribute that holds JSON. If that was cut short: with `partial` what is left of it, otherwise None."""
        value = self.attributes.get(key)
        found = parse_json_or_keep(value)
        if (
            found is value
            and type(value) is str
            and (rest := parse_partial_json(value))
            and value[1:3].lstrip()[:1] in '{["'
        ):
            self.was_cut = True
            return payloads.without_cut_call(rest) if partial else None
        return found

    def prompt(self) -> list[Message] | None:
        # A prompt that was cut short has lost its end, where the user's message is.
        attributes = self.attributes
        if "gen_ai.input.messages" in attributes:
            if type(source := attributes["gen_ai.input.messages"]) is str and (messages := json_prompt(source)):
                return messages
            sent = self.structure("gen_ai.input.messages")
            return (read_messages(sent) if type(sent) is list else payloads.request_messages(sent, plain=True)) or None
        if "gen_ai.prompt" in attributes:
            return payloads.request_messages(self.structure("gen_ai.prompt"), plain=True)
        return events.read_prompt(self.records) if self.records else self.indexed("gen_ai.prompt.")

    def _output_messages(self) -> Json:
        if self._output is _UNREAD:
            self._output = self.structure("gen_ai.output.messages", partial=True)
        return self._output

    def reply(self) -> list[Message] | None:
        attributes = self.attributes
        if "gen_ai.output.messages" in attributes:
            entries = self._output_messages()
            if type(entries) is not list:
                return payloads.response_messages(entries)
            # Entries are alternative candidates, except that the Responses API's items are sent as entries too.
            if len(entries) > 1 and self.kind() is Kind.MODEL and not (self.response_id() or "").startswith("resp_"):
                said = next((said for entry in entries if (said := read_messages([entry], "assistant"))), [])
                if not any(is_hosted(call) for message in said for call in message.tool_calls):
                    return said or None
            return read_messages(entries, "assistant") or None
        if "gen_ai.completion" in attributes:
            return payloads.response_messages(self.structure("gen_ai.completion", partial=True))
        return events.read_reply(self.records) if self.records else self.indexed("gen_ai.completion.")

    def indexed(self, prefix: str) -> list[Message] | None:
        """OpenLLMetry's unofficial `gen_ai.prompt.N.*`, which other libraries copied."""
        if not (entries := unflatten(self.attributes, prefix)):
            return None
        for entry in entries:
            entry["content"] = events.content(entry.get("content"))
        return read_messages(entries, "user" if "prompt" in prefix else "assistant") or None

    def instructions(self) -> str | None:
        if "gen_ai.system_instructions" not in self.attributes:
            return None
        stated = self.structure("gen_ai.system_instructions", partial=True)
        return payloads.system_text(stated) or text(self.attributes["gen_ai.system_instructions"])

    def definitions(self) -> Json:
        if "llm.request.functions.0.name" in self.attributes:
            return unflatten(self.attributes, "llm.request.functions.")
        return self.attributes.get("gen_ai.tool.definitions")

    def usage(self) -> Usage | None:
        attributes = self.attributes
        sent, received = first(attributes, _INPUT_TOKENS), first(attributes, _OUTPUT_TOKENS)
        if _CACHE.isdisjoint(attributes):
            return usage_of(sent, received)
        return usage_of(sent, received, first(attributes, _CACHE_READ), first(attributes, _CACHE_WRITE))

    def cost(self) -> float | None:
        return amount(first(self.attributes, ("gen_ai.usage.cost", "operation.cost", "gen_ai.cost.total_cost")))

    def model(self) -> str | None:
        return text(self.attributes.get("gen_ai.response.model") or self.attributes.get("gen_ai.request.model"))

    def provider(self) -> str | None:
        return text(self.attributes.get("gen_ai.provider.name") or self.attributes.get("gen_ai.system"))

    def response_id(self) -> str | None:
        stated = identifier(self.attributes.get("gen_ai.response.id"))
        return None if stated == _NO_RESPONSE_ID else stated

    def finish_reason(self) -> str | None:
        stated = first(self.attributes, ("gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason"))
        if stated is None and "gen_ai.output.messages" in self.attributes:
            reasons = (text(mapping(entry).get("finish_reason")) for entry in sequence(self._output_messages()))
            stated = next(filter(None, reasons), None)
        if stated is None:
            return events.finish_reason(self.records) if self.records else None
        stated = parse_json_or_keep(stated)
        return text(stated[0] if type(stated) is list and stated else stated)

    def fetches_response(self) -> bool:
        return self.attributes.get("gen_ai.operation.name") == "fetch_response"

    def has_content_elsewhere(self) -> bool:
        return any(key in self.attributes for key in _REFERENCES)

    def output_of(self, result: Message) -> ToolOutput | None:
        found = super().output_of(result)
        return payloads.gemini_result(found) if "gemini" in (self.model() or "") else found

    def retriever(self) -> str | None:
        return text(self.attributes.get("gen_ai.data_source.id")) or super().retriever()

    def query(self) -> str | None:
        return text(first(self.attributes, _QUERY)) or read_query(self.structure("gen_ai.task.input"))

    def documents(self) -> list[Document] | None:
        for key in filter(self.attributes.__contains__, _DOCUMENTS):
            stated = self.structure(key, partial=True)
            found = read_documents(stated, self.candidates())
            if found or not self.was_cut:
                return found
        return [] if self.attributes.get("gen_ai.retrieval.document_count") == 0 else None

    def candidates(self) -> list[Document] | None:
        # The Vercel AI SDK sends its own two keys for a reranking under these conventions too.
        return read_documents(self.structure("gen_ai.rerank.input_documents") or self.attributes.get("ai.documents"))

    def agent(self) -> str | None:
        return text(self.attributes.get("gen_ai.agent.name"))

    def answer(self) -> str | None:
        return payloads.final_text(self.reply())

    def is_workflow(self) -> bool:
        attributes = self.attributes
        return attributes.get("gen_ai.operation.name") == "invoke_workflow" and "gen_ai.input.messages" in attributes

    def tool(self) -> str | None:
        return text(self.attributes.get("gen_ai.tool.name")) or self.span.proto.name.removeprefix("execute_tool ")

    def call_id(self) -> str | None:
        return identifier(self.attributes.get("gen_ai.tool.call.id"))

    def arguments(self) -> Json:
        stated = first(self.attributes, _ARGUMENTS)
        if stated is None:  # as a message that holds the call
            message = mapping(
                next(iter(sequence(parse_json_or_keep(self.attributes.get("gen_ai.input.messages")))), None)
            )
            stated = mapping(next(iter(sequence(message.get("parts"))), None)).get("arguments")
        return payloads.call_inputs(parse_literal(stated))

    def result(self) -> ToolOutput | None:
        stated = first(self.attributes, _RESULT)
        if stated is None and "gen_ai.output.messages" in self.attributes:
            return next((self.output_of(message) for message in self.reply() or () if message.role == "tool"), None)
        return payloads.read_tool_result(stated)
