"""What every table of `failmine.toml` has in common."""

from pathlib import Path
from typing import Annotated, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = info.context["folder"] if info.context else Path()
    return (folder / path.expanduser()).absolute()


# A relative path in the file means the same whichever folder a command runs in.
Location: TypeAlias = Annotated[Path, AfterValidator(_beside_the_file)]
Port: TypeAlias = Annotated[int, Field(ge=0, le=65535)]


class Section(BaseModel):
    # The docstrings of fields are for the generated reference, which reads them itself: pydantic would at every start.
    model_config = ConfigDict(extra="forbid", frozen=True)
