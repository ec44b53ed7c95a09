"""Which of a provider's routes are intercepted, and which pass through. Any other is refused."""

import re

from miner.runner.proxy.errors import RefusedError
from miner.runner.proxy.protocols.anthropic import AnthropicMessages
from miner.runner.proxy.protocols.base import ModelProtocol
from miner.runner.proxy.protocols.chat import ChatCompletions
from miner.runner.proxy.protocols.gemini import Gemini
from miner.runner.proxy.protocols.responses import Responses

_INTERCEPTED: tuple[tuple[str, ModelProtocol], ...] = (
    (r"/chat/completions$", ChatCompletions()),
    (r"/responses$", Responses()),
    (r"/messages$|/publishers/anthropic/models/[^/]+:(rawPredict|streamRawPredict)$", AnthropicMessages()),
    (r":(generateContent|streamGenerateContent)$", Gemini()),
)
# A model works behind these, or what it asked for can be fetched from them.
_GENERATING = re.compile(r"/(batches|batchPredictionJobs|threads|assistants|realtime|interactions|sessions|ws)(/|$)")
_REPLIES = re.compile(r"/(responses|chat/completions)(/|$)")
_NO_TOOLS = re.compile(
    r"/(embeddings|embed|rerank|moderations|count_tokens|count-tokens:rawPredict|tokenize|responses/input_tokens)$"
    r"|/responses/compact$|/(audio|images)/\w+$|/vector_stores/[^/]+/search$|/(files|uploads|conversations)(/|$)"
    r"|:(countTokens|computeTokens|embedContent|batchEmbedContents|predict)$"
)


def protocol_for(method: str, path: str, base: str = "") -> ModelProtocol | None:
    """None for a route that cannot lead to a tool call. `base` is the endpoint's own path, which may say anything."""
    whole, route = path.rstrip("/"), path.removeprefix(base.rstrip("/")).rstrip("/")
    if not _GENERATING.search(route) and ".." not in route.split("/"):
        if method == "POST" and (found := next((p for ending, p in _INTERCEPTED if re.search(ending, whole)), None)):
            return found
        if _NO_TOOLS.search(route) or (method in ("GET", "HEAD", "OPTIONS") and not _REPLIES.search(route)):
            return None
    raise RefusedError(
        f"the agent's {method} request for {route[-100:] or '/'} was refused, as "
        "its tool calls could not be intercepted. Use Chat Completions, Responses, Anthropic's Messages or "
        "Gemini's generateContent, or run with --own-tools against a test backend"
    )
