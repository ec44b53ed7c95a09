"""Hides credentials from someone who reads a conversation, and puts them back into the label that they make."""

import hmac
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, TypeVar, get_origin

from pydantic import BaseModel

from collector.common.redaction.credentials import Secret, replace_credentials
from schemas.jsontext import Json

HIDDEN = "••••••"

T = TypeVar("T")

_TAG = re.compile(f"{HIDDEN}[0-9a-f]{{4}}")
_STRUCTURE = re.compile(
    r"(?:\w+_)?ids?|(?:forbidden_|ignore_)?tools?|name|compare|service|environment|tags|expected_outcome"
)
_SHORTEST_ECHO, _SHORTEST_INSIDE_A_WORD, _MOST_ECHOED = 6, 12, 200


def hide_credentials(value: T, name: str = "") -> T:
    """A text or parsed JSON with each credential that it shows by itself hidden. `name` is its field's."""
    masked: T = replace_credentials(value, lambda _: HIDDEN, (name,))
    return masked


class Mask:
    """Knows the credentials of a conversation, so it also hides one that recurs where nothing names it."""

    def __init__(self, source: object, key: Callable[[], bytes] | None = None) -> None:
        """With a key, each credential gets a tag of its own, which says nothing of it and which `restore` reads."""
        found: dict[Secret, Secret] = {}
        _mapped(source, lambda value: replace_credentials(value, lambda secret: found.setdefault(secret, secret)))
        self._tags, self._secrets = dict.fromkeys(found, HIDDEN), dict[str, Secret]()
        if key and found:
            salt = key()
            for secret in found:
                digests = (hmac.digest(salt, f"{attempt} {secret!a}".encode(), "sha256") for attempt in range(20))
                tag = next((tag for it in digests if (tag := HIDDEN + it.hex()[:4]) not in self._secrets), None)
                if tag:
                    self._tags[secret], self._secrets[tag] = tag, secret

    def apply(self, value: T) -> T:
        """A copy of a text, a model or a list of them, with this conversation's credentials hidden."""
        if not self._tags:
            return value
        masked: T = _mapped(value, lambda it: _on_texts(replace_credentials(it, self._tag_of), self._without_echoes))
        return masked

    def restore(self, value: T) -> T:
        """A copy with each tag turned back into its credential."""
        return _mapped(value, lambda it: _on_texts(it, self._with_secrets)) if self._secrets else value

    def _tag_of(self, secret: Secret) -> Secret:
        return self._tags.get(secret, secret)

    @cached_property
    def _echoes(self) -> re.Pattern[str]:
        texts = [secret for secret in self._tags if isinstance(secret, str) and len(secret) >= _SHORTEST_ECHO]
        patterns = (
            re.escape(text) if len(text) >= _SHORTEST_INSIDE_A_WORD else rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"
            for text in sorted(texts[:_MOST_ECHOED], key=len, reverse=True)
        )
        return re.compile("|".join(patterns) or "(?!)")

    def _without_echoes(self, text: str) -> str:
        return self._tags.get(text) or self._echoes.sub(lambda echo: self._tags[echo[0]], text)

    def _with_secrets(self, text: str) -> Secret:
        if text in self._secrets:
            return self._secrets[text]  # which may be a number
        return _TAG.sub(lambda tag: str(self._secrets.get(tag[0], tag[0])), text)


def _mapped(value: Any, change: Callable[[Json], Json], field_name: str = "") -> Any:
    """With each piece of content changed. The ids and names that hold a model together stay."""
    if isinstance(value, BaseModel):
        fields = type(value).model_fields.items()
        names = (name for name, field in fields if get_origin(field.annotation) is not Literal)
        held = {name: getattr(value, name) for name in names if not _STRUCTURE.fullmatch(name)}
        return value.model_copy(update={name: _mapped(item, change, name) for name, item in held.items() if item})
    if isinstance(value, list) and (field_name == "expected_tools" or any(isinstance(it, BaseModel) for it in value)):
        return [item if isinstance(item, str) else _mapped(item, change) for item in value]
    return change(value) if type(value) in (str, list, dict) else value


def _on_texts(value: Json, change: Callable[[str], Json]) -> Json:
    if isinstance(value, dict):
        return {key: _on_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_on_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
