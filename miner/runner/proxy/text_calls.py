"""Calls that a model writes as text, for an agent that describes its tools in the prompt and parses the reply."""

import re
from collections.abc import Iterable

_REACT = re.compile(r"^\W*Action\W*:\W*(\w[\w .-]{0,127}?)\W*\n\W*Action Input\b", re.MULTILINE)
_SPELLINGS = (
    r"(?<![\w.]){0}[(\[]",  # code
    r"""["'](name|tool|tool_name|action|function|command)["']\s*:\s*["']{0}["']""",
    r"<(function=|(tool_)?name>\s*|invoke name=.)?{0}[>\"'<]",
    r"(Action:|Tool:|tool_name ## \]\])\s*{0}\s*$",
)


def find_text_calls(reply: str, prompt: str, known: Iterable[str]) -> list[str]:
    """The tools that a reply's text calls, of those that its prompt names."""
    found = _REACT.findall(reply)
    for name in known:
        if name in reply and re.search("|".join(_SPELLINGS).format(re.escape(name)), reply, re.MULTILINE):
            found.append(name)
    return [name for name in found if name in prompt]
