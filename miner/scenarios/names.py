"""Names of scenarios, and of their files and folders."""

import hashlib
import re

from schemas.scenario import Expectations

_LONGEST = 80  # bytes; with a suffix and a hash, far below any file system's limit
_UNSAFE = re.compile(r"[^\w.-]+")
# Windows reserves the devices. A scenario repo reserves `rules`.
_RESERVED = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d|rules)(?:\..*)?", re.IGNORECASE)


def file_stem(name: str) -> str:
    """A name as one part of a path on any system. One that has to change gains a hash, so that two stay apart."""
    safe = _UNSAFE.sub("-", name).encode()[:_LONGEST].decode(errors="ignore").strip(".-")
    if safe and safe == name and not _RESERVED.fullmatch(name):
        return name
    return f"{safe.replace('.', '-') or 'unnamed'}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def scenario_id(case_id: str, expectations: Expectations, tags: list[str], called: list[str]) -> str:
    """A name from the first tag and the tool that matters most. The user's words stay out of paths and CI logs."""
    if expectations.expected_calls:
        topic = expectations.expected_calls[-1].name
    elif expectations.forbidden_tools:
        topic = f"no_{expectations.forbidden_tools[0]}"
    elif banned := [rule.tool for rule in expectations.invariants if rule.forbidden and rule.args]:
        topic = f"no_{banned[0]}"
    else:
        topic = f"reply_after_{called[-1]}" if called else "reply"
    fresh = [tag for tag in tags[:1] if tag.lower().removesuffix("s") not in topic.lower()]
    words = re.findall(r"[a-z0-9]+", " ".join([*fresh, topic]).lower())
    return "_".join([*dict.fromkeys(words)])[:50].rstrip("_") + f"_{case_id[:8]}" if words else f"case_{case_id[:8]}"
