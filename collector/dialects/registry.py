"""Which dialect reads a span."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from collector.dialects.adk import Adk
from collector.dialects.base import Dialect
from collector.dialects.coding.turns import RetoldSpan
from collector.dialects.copilot import Copilot
from collector.dialects.dspy import Dspy
from collector.dialects.genai import GenAI
from collector.dialects.genkit import Genkit
from collector.dialects.haystack import Haystack
from collector.dialects.langfuse import Langfuse
from collector.dialects.langsmith import LangSmith
from collector.dialects.litellm import LiteLLMExchange, LiteLLMSummary
from collector.dialects.llamaindex import LlamaIndex
from collector.dialects.logfire import LogfireAgents, LogfireClient
from collector.dialects.mastra import Mastra
from collector.dialects.mcp import Mcp
from collector.dialects.mlflow import MLflow
from collector.dialects.openai_agents import OpenAIAgents
from collector.dialects.openinference import OpenInference
from collector.dialects.openlit import OpenLIT
from collector.dialects.openllmetry import OpenLLMetry
from collector.dialects.pydantic_ai import PydanticAI
from collector.dialects.smolagents import Smolagents
from collector.dialects.spring_ai import SpringAI, is_from_spring
from collector.dialects.strands import Strands
from collector.dialects.vector_stores import VectorStore
from collector.dialects.vercel_ai import VercelAI
from collector.otlp.records import Log, Span

# The first to claim a span reads it, so a dialect goes before the one that it extends.
DIALECTS: tuple[type[Dialect], ...] = (
    Mcp,
    Smolagents,
    Dspy,
    LlamaIndex,
    OpenInference,
    VercelAI,
    Mastra,
    Genkit,
    LangSmith,
    MLflow,
    PydanticAI,
    LogfireAgents,
    LogfireClient,
    Strands,
    Adk,
    Langfuse,
    LiteLLMSummary,
    LiteLLMExchange,
    OpenLLMetry,
    OpenLIT,
    OpenAIAgents,
    Haystack,
    Copilot,
    SpringAI,
    GenAI,
    VectorStore,
)

# Phoenix keeps no scope. In what it exports, only their names tell these libraries' spans from others'.
_SCOPE_BY_NAME = {
    Smolagents.scope: re.compile(
        r"(Azure|OpenAI|LiteLLM|InferenceClient|HfApi|Transformers|VLLM|MLX|AmazonBedrock)\w*Model"
        r"\.(generate|generate_stream|__call__)|FinalAnswerTool|(ToolCalling|Code)Agent\.run"
    ),
    LlamaIndex.scope: re.compile(r"\w+\.(_prepare_\w+|_?a?postprocess_nodes)"),
    Dspy.scope: re.compile(r"\w+(?<!Tool)\.(__call__|acall)|(ReAct|ChainOfThought|Predict)\S*\.a?forward"),
}


def read_span(span: Span, logs: Sequence[Log] = ()) -> Dialect:
    if type(span) is RetoldSpan:
        return span.reader(span, ())
    claims = _markers(span.emitter.scope or _likely_scope(span.proto.name[:200]))
    for marker in filter(span.attributes.__contains__, claims):
        if (logs or span.emitter.sender) and claims[marker] is GenAI and is_from_spring(span, logs):
            return SpringAI(span, logs)
        return claims[marker](span, logs)
    name = span.proto.name
    return next((dialect for dialect in DIALECTS if name.startswith(dialect.span_names)), Dialect)(span, logs)


def dialect_names(spans: Iterable[Dialect]) -> list[str]:
    """The GenAI conventions are named only if nothing more particular is there: most libraries send some of them."""
    names = {facts.dialect for facts in spans} - {Dialect.dialect}
    return sorted(names - {GenAI.dialect} if names - {GenAI.dialect, Mcp.dialect} else names)


@lru_cache(maxsize=1024)
def _likely_scope(name: str) -> str:
    return next((scope for scope, names in _SCOPE_BY_NAME.items() if names.fullmatch(name)), "")


@lru_cache(maxsize=256)
def _markers(scope: str) -> dict[str, type[Dialect]]:
    claims: dict[str, type[Dialect]] = {}
    for dialect in DIALECTS:
        for marker in dialect.markers if dialect.scope in scope else ():
            claims.setdefault(marker, dialect)
    return claims
