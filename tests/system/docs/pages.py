"""Reads examples out of the Markdown pages, and runs them."""

import re
import subprocess
from textwrap import dedent


def blocks(path, language):
    """The page's code blocks in this language. There must be at least one."""
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```", path.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    assert found
    return [dedent(block) for block in found]


def commands_shown(page):
    """Each command in a page's console blocks, with the lines of output shown for it."""
    console = "".join(blocks(page, "console")).replace("\\\n", "")
    return [(command, output) for command, *output in map(str.splitlines, re.split(r"(?m)^\$ ", console)[1:])]


def run_as_shown(command, lines):
    """Run a command, and check that it prints these lines. `…` stands for any text."""
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    for line in lines:
        pattern = ".*".join(re.escape(part.rstrip()) for part in line.split("…"))
        assert re.search(pattern, done.stdout + done.stderr), (line, done.stdout, done.stderr)
    return done
