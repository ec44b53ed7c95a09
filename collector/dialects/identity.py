"""Whose run it was: ids, versions and context, which may be on any of its spans, in metadata or on the resource."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from collector.dialects.base import Dialect
from collector.dialects.registry import DIALECTS
from collector.messages.values import identifier, mapping, parse_json_or_keep, text
from collector.otlp.records import Attributes
from schemas.jsontext import Json, limit_depth
from schemas.settings.collector import NormalizeSettings

_METADATA = "metadata"  # a JSON object in OpenInference, MLflow and Pydantic AI
_PERSONAL = 2  # how many of an identity's fields, from the first, say whose run it is
UNSET = ("null", "None", "undefined")  # taken for an id, these would make one conversation of all
_PREFIXES = ("", *dict.fromkeys(prefix for dialect in DIALECTS for prefix in dialect.metadata_prefixes))


class Identity(NamedTuple):
    conversation_id: str | None
    user_id: str | None
    agent_version: str | None
    prompt_version: str | None
    environment: str | None


def _anywhere(names: Iterable[str]) -> list[str]:
    """An application's own names, as they are and as each dialect would prefix them."""
    return [prefix + name for name in names for prefix in _PREFIXES]


class IdentityReader:
    def __init__(self, settings: NormalizeSettings) -> None:
        fields = (
            [
                *_anywhere(settings.conversation_attributes),
                "gen_ai.conversation.id",
                "session.id",
                *(key for dialect in DIALECTS for key in dialect.conversation_keys),
                *_anywhere(("conversation_id", "conversationId", "conversation.id", "thread_id", "threadId")),
                *_anywhere(("session_id", "sessionId", "chat_id", "chatId")),
            ],
            [
                *_anywhere(settings.user_attributes),
                "user.id",
                "enduser.id",
                *_anywhere(("user_id", "userId")),
                *(key for dialect in DIALECTS for key in dialect.user_keys),
                "enduser.pseudo.id",
                "gen_ai.user.id",
                "gen_ai.request.user",
            ],
            [
                *_anywhere(settings.agent_version_attributes),
                "gen_ai.agent.version",
                *_anywhere(("agent_version", "agentVersion")),
                "service.version",
            ],
            [
                *_anywhere(settings.prompt_version_attributes),
                "gen_ai.prompt.version",
                *(key for dialect in DIALECTS for key in dialect.prompt_version_keys),
                *_anywhere(("prompt_version", "promptVersion")),
            ],
            ["deployment.environment.name", "deployment.environment", "langfuse.environment"],
        )
        # For each key, the fields that it can fill and how good a source it is for each.
        self._uses: dict[str, list[tuple[int, int]]] = {}
        for field, keys in enumerate(fields):
            for rank, key in enumerate(dict.fromkeys(keys)):
                self._uses.setdefault(key, []).append((field, rank))
        self._keys = frozenset(self._uses)
        self._configured = frozenset(_anywhere([*settings.conversation_attributes, *settings.user_attributes]))
        self._context_names = [name for name in settings.context_attributes if not name.endswith("*")]
        self._context_starts = tuple(name[:-1] for name in settings.context_attributes if name.endswith("*"))

    def identity(
        self, spans: Sequence[Dialect], resource: Attributes, remoteness: Mapping[Dialect, int] | None = None
    ) -> Identity:
        """The best key wins. Between spans that have the same key, the first does.

        For the conversation and the user, less `remoteness` wins over any better key but one from the settings.
        """
        values: list[str | None] = [None] * 5
        ranks = [(2, 0, 0)] * 5
        for source, span in _sources(spans, resource):
            for key in self._keys.intersection(source):
                remote = remoteness.get(span, 0) if remoteness and span else 0
                for field, place in self._uses[key]:
                    rank = (key not in self._configured, remote, place) if field < _PERSONAL else (0, 0, place)
                    if rank < ranks[field] and (value := _label(source[key])):
                        values[field], ranks[field] = value, rank
        return Identity(*values)

    def context(self, spans: Sequence[Dialect], resource: Attributes) -> dict[str, Json] | None:
        if not self._context_names and not self._context_starts:
            return None
        found: dict[str, Json] = {}
        for source, _ in _sources(spans, resource):
            for key, value in source.items():
                prefix = next((prefix for prefix in _PREFIXES[1:] if key.startswith(prefix)), "")
                for name in (key, key.removeprefix(prefix)):
                    if name in self._context_names or name.startswith(self._context_starts):
                        found.setdefault(name, limit_depth(_unquoted(value)))
                        break
        return dict(sorted(found.items())) or None


def _sources(spans: Sequence[Dialect], resource: Attributes) -> Iterator[tuple[Attributes, Dialect | None]]:
    for span in spans:
        yield span.attributes, span
    for span in spans:
        if _METADATA in span.attributes:
            yield mapping(parse_json_or_keep(span.attributes[_METADATA])), span
    yield resource, None


def _unquoted(value: Json) -> Json:
    """Langfuse and MLflow send text as JSON."""
    return parse_json_or_keep(value) if type(value) is str and value.startswith('"') else value


def _label(value: Json) -> str | None:
    label = str(value) if type(value) is float else text(identifier(_unquoted(value)))
    return None if label is None or label in UNSET or label.startswith("[Scrubbed due to") else label
