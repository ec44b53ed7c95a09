"""The generated parts of docs/reference/. Run this module to rewrite them."""

import ast
import datetime
import inspect
import json
import re
from collections import Counter
from itertools import pairwise
from typing import get_args, get_origin

import click

from collector.cli.group import Commands
from schemas.settings import Settings
from schemas.settings.section import Section
from tests.support.paths import DOCS

SETTINGS = DOCS / "reference/settings.md"
CLI = DOCS / "reference/cli.md"
COMMON_FROM = 3  # an option that this many commands have is described once
USUAL = ("--data", "--config")  # a command's section names these only if it lacks them


def _default(field):
    if field.is_required():
        return "required"
    if field.default in (None, ()):
        return ""
    return f"`{json.dumps(f'{field.default:%H:%M}' if isinstance(field.default, datetime.time) else field.default)}`"


def _meanings(section):
    """The docstring under each field."""
    classes = [ast.parse(inspect.getsource(it)).body[0] for it in reversed(section.__mro__) if issubclass(it, Section)]
    return {
        field.target.id: inspect.cleandoc(under.value.value)
        for each in classes
        for field, under in pairwise(each.body)
        if isinstance(field, ast.AnnAssign) and isinstance(under, ast.Expr)
    }


def _table(name, section):
    rows, nested, meanings = [], [], _meanings(section)
    for key, field in section.model_fields.items():
        if get_origin(field.annotation) is dict:
            nested += _table(f'{name}.{key}."NAME"', get_args(field.annotation)[1])
            nested.insert(1, meanings[key])
        else:
            rows.append(f"| `{key}` | {_default(field)} | {' '.join(meanings[key].split())} |")
    return [f"## [{name}]", "\n".join(["| Setting | Default | Meaning |", "|---|---|---|", *rows]), *nested]


def _page(path, parts):
    """The page's own opening, up to its first section, and then the generated parts."""
    opening = path.read_text().partition("\n## ")[0].rstrip()
    return "\n\n".join([opening, *parts]) + "\n"


def settings_page():
    sections = {key: field.annotation for key, field in Settings.model_fields.items() if key != "data"}
    assert all(issubclass(section, Section) for section in sections.values())
    return _page(SETTINGS, [part for name, section in sections.items() for part in _table(name, section)])


def _commands(context):
    """A context for each command under a group, at any depth."""
    for name in context.command.list_commands(context):
        child = click.Context(context.command.get_command(context, name), context, name)
        yield child
        if isinstance(child.command, click.Group):
            yield from _commands(child)


def _options(context):
    """Each option's line, with its name. Click's names for types and its ranges are left to `--help`."""
    for option in context.command.params:
        if isinstance(option, click.Option) and not option.hidden:
            usage, text = option.get_help_record(context)
            usage = re.sub(r"(INTEGER|FLOAT)( RANGE)?", "N", usage).replace("DIRECTORY", "DIR")
            text = re.sub(r"\[[\d<=>]*x[\d<=>]+\]|; [\d<=>]*x[\d<=>]+", "", text)
            yield f"- `{usage}`: {' '.join(text.split())}", option.opts[-1]


def _section(context, common):
    command, options = context.command, dict(_options(context))
    arguments = command.collect_usage_pieces(context)[1:]
    summary = " ".join(inspect.cleandoc(command.help).partition("\n\n")[0].split())
    parts = [
        " ".join(["##", context.command_path, *(f"`{argument}`" for argument in arguments)]),
        re.sub(r"\S*<\S*[^\s.]", r"`\g<0>`", summary),  # Markdown would take <id> for HTML
    ]
    if own := [line for line in options if line not in common]:
        parts.append("\n".join(own))
    if shared := [f"`{name}`" for line, name in options.items() if line in common and name not in USUAL]:
        parts.append(f"Also: {', '.join(shared)}.")
    if options and (absent := [f"`{name}`" for name in USUAL if name not in options.values()]):
        parts.append(f"It has no {' or '.join(absent)}.")
    return parts


def cli_page():
    programs = [click.Context(Commands(name, ""), info_name=name) for name in ("collector", "miner")]
    contexts = [context for program in programs for context in _commands(program)]
    common = {}
    for (line, name), count in Counter(option for context in contexts for option in _options(context)).most_common():
        if count >= COMMON_FROM:
            common.setdefault(name, line)
    sections = [part for context in contexts for part in _section(context, common.values())]
    return _page(CLI, ["## Common options", "\n".join(sorted(common.values())), *sections])


if __name__ == "__main__":
    SETTINGS.write_text(settings_page())
    CLI.write_text(cli_page())
