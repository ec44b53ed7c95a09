"""The tables of docs/settings.md, made from the settings' own docstrings. Run this module to rewrite them."""

import datetime
import json
from typing import get_args, get_origin

from schemas.settings import Settings
from schemas.settings.section import Section
from tests.support.paths import ROOT

DOC = ROOT / "docs/settings.md"


def _default(field):
    if field.is_required():
        return "required"
    if field.default in (None, ()):
        return ""
    return f"`{json.dumps(f'{field.default:%H:%M}' if isinstance(field.default, datetime.time) else field.default)}`"


def _table(name, section):
    rows, nested = [], []
    for key, field in section.model_fields.items():
        if get_origin(field.annotation) is dict:
            nested += _table(f'{name}.{key}."NAME"', get_args(field.annotation)[1])
            nested.insert(1, field.description)
        else:
            rows.append(f"| `{key}` | {_default(field)} | {' '.join(field.description.split())} |")
    return [f"## [{name}]", "\n".join(["| Setting | Default | Meaning |", "|---|---|---|", *rows]), *nested]


def document():
    sections = {key: field.annotation for key, field in Settings.model_fields.items() if key != "data"}
    assert all(issubclass(section, Section) for section in sections.values())
    opening = DOC.read_text().partition("\n## [")[0].rstrip()
    return (
        "\n\n".join([opening, *(part for name, section in sections.items() for part in _table(name, section))]) + "\n"
    )


if __name__ == "__main__":
    DOC.write_text(document())
