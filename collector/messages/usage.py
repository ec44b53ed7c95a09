"""Token counts in a provider's own usage object."""

from typing import NamedTuple

from collector.messages.values import count, first, mapping
from schemas.jsontext import Json


class Usage(NamedTuple):
    """Cached tokens are part of `input`, and reasoning is part of `output`."""

    input: int | None
    output: int | None
    cache_read: int = 0
    cache_write: int = 0


_INPUT = ("input_tokens", "prompt_tokens", "inputTokens", "promptTokens", "prompt_token_count", "promptTokenCount")
_OUTPUT = ("output_tokens", "completion_tokens", "outputTokens", "completionTokens")
_GEMINI_OUTPUT = ("candidates_token_count", "candidatesTokenCount")
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")
_CACHED = ("cached_tokens", "cache_read", "cached_content_token_count", "cachedContentTokenCount", "cachedInputTokens")


def usage_of(sent: Json, received: Json, cache_read: Json = None, cache_write: Json = None) -> Usage | None:
    """None if nothing was counted. No call reads nothing, so zero in and out stands for unknown."""
    tokens_in, tokens_out = count(sent), count(received)
    if not tokens_in and not tokens_out:
        return None
    if cache_read is None and cache_write is None:
        return Usage(tokens_in, tokens_out)
    read, written = count(cache_read) or 0, count(cache_write) or 0
    if tokens_in is not None and tokens_in < read + written:  # Anthropic's own count, passed on without the cache
        tokens_in += read + written
    return Usage(tokens_in, tokens_out, read, written)


def read_usage(value: Json) -> Usage | None:
    usage = mapping(value)
    sent, received = count(first(usage, _INPUT)), count(first(usage, _OUTPUT))
    if received is None and (answer := count(first(usage, _GEMINI_OUTPUT))) is not None:
        received = answer + (count(first(usage, ("thoughts_token_count", "thoughtsTokenCount"))) or 0)
    # Anthropic and Bedrock count cached tokens beside the input, the others within it.
    read = count(first(usage, ("cache_read_input_tokens", "cacheReadInputTokens"))) or 0
    written = count(first(usage, ("cache_creation_input_tokens", "cacheWriteInputTokens"))) or 0
    if sent is not None and (read or written):
        stated_total = count(usage.get("total_tokens"))
        within = stated_total == sent + (received or 0) and sent >= read + written
        return usage_of(sent if within else sent + read + written, received, read, written)
    details = mapping(first(usage, _DETAILS)) or usage
    return usage_of(sent, received, first(details, _CACHED), first(details, ("cache_creation", "cache_write_tokens")))
