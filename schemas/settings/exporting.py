"""Settings of export and redaction."""

from typing import Annotated, Literal, TypeAlias, get_args

from pydantic import StringConstraints

from schemas.settings.section import Location, Section

Detected: TypeAlias = Literal[
    "name", "address", "birth_date", "email", "phone", "card", "bank", "government_id", "secret", "user_id"
]


class ExportSettings(Section):
    repo: Location | None = None
    """The folder that scenarios are exported to when none is named."""
    commit: bool = False
    """Whether an export also makes a git commit of its files."""


class RedactionSettings(Section):
    enabled: bool = True
    """Whether personal data and secrets get stand-ins in exports, and in what the judge and the webhook are sent."""
    kinds: tuple[Detected, ...] = get_args(Detected)
    """What is replaced. The default is every kind."""
    fields: tuple[Annotated[str, StringConstraints(pattern=r"[^\W_]")], ...] = ()
    """Further fields whose values are replaced, such as `diagnosis` or `vehicle.plate`."""
    keep: tuple[str, ...] = ()
    """Values that are never replaced, such as your support address."""
