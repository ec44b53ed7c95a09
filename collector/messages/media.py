"""Images, sounds, videos and files in messages. Each leaves a mark such as `[image]`, and its bytes are not kept."""

import re
from typing import NamedTuple

from collector.messages.values import mapping
from schemas.jsontext import Json

BLOCK_TYPES = frozenset(
    {
        *("blob", "uri", "binary", "media", "container_upload", "computer_screenshot", "image_file", "image-file-id"),
        *("file-id", "file-data", "image-data", "output_audio", "output_image", "text-plain"),
        *(
            form.format(kind)
            for kind in ("image", "audio", "video", "file", "document")
            for form in ("{}", "input_{}", "{}_url", "{}-url")
        ),
    }
)
# Gemini, Bedrock, Genkit and Haystack have no `type`: the key says what a block is.
BLOCK_KEYS = frozenset(
    {"inline_data", "inlineData", "file_data", "fileData", "media", "image", "audio", "video", "file", "document"}
)

_MARK = re.compile(r'^\[(image|audio|video|file)\]$|"\[(image|audio|video|file)\]"', re.MULTILINE)
_KIND = re.compile("image|audio|video|screenshot")
_DATA_URL = re.compile(r"data:([\w.+/-]{0,100})(?:;[\w=.-]{1,100}){0,4};base64,[A-Za-z0-9+/=_-]+")
_IN_MEDIA_TYPES = ("image/", "audio/", "video/", "/pdf")
_MIME_KEYS = ("modality", "mime_type", "mimeType", "media_type", "mediaType", "contentType")
_BYTES_KEYS = ("data", "base64", "base64_image", "base64_data", "bytes", "blob", "file_data", "content")
_ONLY_PROVIDERS_TYPES = ("image_url", "image-url", "input_image", "input_audio", "input_file", "computer_screenshot")


class Media(NamedTuple):
    kind: str

    @property
    def mark(self) -> str:
        return f"[{self.kind}]"


def marks_in(text: str | None) -> list[str]:
    """The kind of each mark, in order. A mark is a line of its own, or in a tool's JSON a string of its own."""
    return [line or quoted for line, quoted in _MARK.findall(text or "")]


def without_marks(message: str) -> str:
    """A message's words. Its marks are its last lines."""
    end = len(message)
    while end and _MARK.fullmatch(message, start := message.rfind("\n", 0, end) + 1, end):
        end = max(0, start - 1)
    return message[:end]


def with_marks_of(original: str, part: str) -> str:
    """A part of a message, followed by the marks that the rest of it had."""
    marks = original[len(without_marks(original)) :].lstrip("\n")
    return f"{part}\n{marks}" if marks and without_marks(part) == part else part


def read_media(block: dict[str, Json], key: str = "") -> Media:
    """`key` is what the block was found under, if it has no type."""
    stated = [block[name] for name in _MIME_KEYS if block.get(name)]
    address = block.get("url") or block.get("uri")
    if type(address) is str and address.startswith("data:"):
        stated.append(address[:20])
    return _of_kind(str(stated[0] if stated else block.get("type") or key))


def media_in_result(block: Json) -> Media | None:
    """A medium that a tool returned. Its own `{"type": "file", "name": "a.txt"}` is data, so a type is not enough."""
    if type(block) is not dict:
        return None
    kind = block.get("type")
    if kind == "resource":  # MCP's
        return read_media(block["resource"]) if "blob" in mapping(block.get("resource")) else None
    if type(kind) is str:
        return read_media(block) if kind in BLOCK_TYPES and _carries_medium(block) else None
    if len(block) == 1:
        [(key, inner)] = block.items()
        if key in BLOCK_KEYS and type(inner) is dict and _carries_medium(inner):
            return read_media(inner, key)
    return None


def may_hold_bytes(source: str) -> bool:
    """A quick test, so that few results are walked: every form of bytes names its encoding or its media type."""
    return "base64" in source or ("/" in source and any(map(source.__contains__, _IN_MEDIA_TYPES)))


def without_bytes(value: Json) -> Json:
    """A tool's result with a mark in place of each medium and each data URL."""
    if type(value) is str:
        return _DATA_URL.sub(lambda found: _of_kind(found[1]).mark, value)
    if type(value) is list:
        return list(map(without_bytes, value))
    if type(value) is not dict:
        return value
    media = media_in_result(value)
    return media.mark if media else {key: without_bytes(inner) for key, inner in value.items()}


def _of_kind(stated: str) -> Media:
    found = _KIND.search(stated.lower())
    return Media(found[0].replace("screenshot", "image") if found else "file")


def _carries_medium(block: dict[str, Json]) -> bool:
    source = mapping(block.get("source"))
    if "bytes" in source or "s3Location" in source or source.get("type") in ("base64", "url", "file"):
        return True
    if "modality" in block and ("uri" in block or "file_id" in block):
        return True
    if block.get("type") in _ONLY_PROVIDERS_TYPES or block.get("source_type") == "base64":
        return True
    mime = next((str(block[key]) for key in _MIME_KEYS if block.get(key)), "text/")
    return "file_data" in block or (
        not mime.startswith("text/") and "json" not in mime and any(type(block.get(key)) is str for key in _BYTES_KEYS)
    )
