"""Reads examples out of the Markdown pages."""

import re
from textwrap import dedent


def blocks(path, language):
    """The page's code blocks in this language. There must be at least one."""
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```", path.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    assert found
    return [dedent(block) for block in found]
