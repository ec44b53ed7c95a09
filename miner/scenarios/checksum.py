"""The checksum that tells an exported file from an edited one.

It travels in the repo, so a fresh clone on another machine knows as much as the first.
"""

import hashlib
import re
from dataclasses import dataclass
from datetime import datetime

SCHEMA_FILE = "scenario.schema.json"

_STAMP = re.compile(
    r"^# failmine: case=(\w+) labelled=(\d{4}-\d\d-\d\dT[\d:]{8}Z) sha256=([0-9a-f]{16})$", re.MULTILINE
)
_SCHEMA_LINE = re.compile(r"\A# yaml-language-server:.*\n")
_SCHEMA_STAMP = re.compile(r"(?<=failmine: sha256=)[0-9a-f]{16}")
HEAD_BYTES = 4096  # a stamp is looked for in this much of a file


def checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Stamp:
    """What the comment at the top of an exported file records."""

    case_id: str
    labelled_at: datetime
    checksum: str  # of the scenario as it was exported

    @classmethod
    def read(cls, text: str) -> "Stamp | None":
        found = _STAMP.search(text, 0, HEAD_BYTES)
        try:
            return cls(found[1], datetime.fromisoformat(found[2]), found[3]) if found else None
        except ValueError:
            return None


def add_stamp(body: str, case_id: str, labelled_at: datetime, depth: int) -> str:
    """A scenario's file. `depth` is how many folders lie between it and the schema."""
    return (
        f"# yaml-language-server: $schema={'../' * depth or './'}{SCHEMA_FILE}\n"
        f"# failmine: case={case_id} labelled={labelled_at:%Y-%m-%dT%H:%M:%SZ} sha256={checksum(body)}\n{body}"
    )


def remove_stamp(text: str) -> str:
    """A file without the two lines that `stamped` adds."""
    return _STAMP.sub("", _SCHEMA_LINE.sub("", text), count=1).removeprefix("\n")


def with_suite(text: str, suite: str) -> str:
    """A scenario's text with its `suite` line changed."""
    return re.sub(r"^suite: (?:capability|regression)$", f"suite: {suite}", text, count=1, flags=re.MULTILINE)


BLANK_SCHEMA_STAMP = "failmine: sha256=" + "0" * 16


def stamp_schema(text: str) -> str:
    """JSON has no comments, so the schema holds its own checksum, taken with that place blank."""
    blank = _SCHEMA_STAMP.sub("0" * 16, text, count=1)
    return _SCHEMA_STAMP.sub(checksum(blank), blank, count=1)


def schema_is_intact(text: str) -> bool:
    return bool(_SCHEMA_STAMP.search(text)) and stamp_schema(text) == text
