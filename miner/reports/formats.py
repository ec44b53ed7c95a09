"""The digest as text, Markdown, HTML or a Slack message. Names come from traces, so each form escapes them."""

import html
import re
from typing import Literal, TypeAlias

from jinja2 import Environment, PackageLoader
from tabulate import tabulate

from collector.common.text import printable
from miner.reports.digest import Digest
from miner.reports.sections import Section, sections, title

Form: TypeAlias = Literal["text", "markdown", "html", "slack"]

SLACK_LENGTH = 12_000  # Slack cuts a message at 40,000 characters, Mattermost at 16,383

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])")


def _plain(section: Section) -> str:
    if not section.rows:
        return ""
    lines = tabulate(section.rows, section.headers, tablefmt="plain", disable_numparse=True).splitlines()
    return "\n".join(line.rstrip() for line in lines)


def _text(digest: Digest) -> str:
    parts = ("\n".join(filter(None, [it.heading, it.note, _plain(it)])) for it in sections(digest))
    return "\n\n".join([title(digest), *parts])


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _markdown(digest: Digest) -> str:
    parts = [f"# {_escaped(title(digest))}"]
    for section in sections(digest):
        rows = [list(map(_escaped, row)) for row in section.rows]
        table = tabulate(rows, section.headers, tablefmt="github", disable_numparse=True) if rows else ""
        parts += filter(None, [f"## {section.heading}", section.note, table])
    return "\n\n".join(parts)


def _html(digest: Digest) -> str:
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    return templates.get_template("digest.html").render(title=title(digest), sections=sections(digest))


def _unticked(text: str) -> str:
    return text.replace("`", "'")


def _slack(digest: Digest) -> str:
    """Tables go in code blocks, where they line up and a name can mention nobody."""
    message = f"*{title(digest, lambda name: f'`{_unticked(name)}`')}*"
    for section in sections(digest):
        table = "```\n" + _unticked(_plain(section)) + "\n```" if section.rows else ""
        part = "\n".join(filter(None, [f"*{section.heading}*", section.note, table]))
        if len(message) + len(part) > SLACK_LENGTH:
            part = f"*{section.heading}*\nToo long to post: see `miner report`."
        message += "\n\n" + part
    return html.escape(message, quote=False)


def render(digest: Digest, form: Form) -> str:
    return printable({"text": _text, "markdown": _markdown, "html": _html, "slack": _slack}[form](digest)) + "\n"
