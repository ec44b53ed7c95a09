"""Gathers settings from flags, the environment and `failmine.toml`."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from platformdirs import user_config_path
from pydantic import ValidationError

from schemas.errors import FailmineError, explain
from schemas.settings import Settings

FILE_NAME = "failmine.toml"
MAX_FILE_BYTES = 2**20
_PREFIX = "FAILMINE_"


def load_settings(file: Path | None = None, flags: Mapping[str, Any] | None = None) -> Settings:
    """`flags` is nested like the file. A flag that is None was not given."""
    file = file or next((p for p in (Path(FILE_NAME), user_config_path("failmine") / FILE_NAME) if p.exists()), None)
    try:
        variables = _variables()
        return Settings.model_validate(_overlay(_overlay(_read(file) if file else {}, variables), flags or {}))
    except ValidationError as error:
        raise FailmineError(f"a flag or a FAILMINE_* variable: {explain(error)}") from None


def _variables() -> dict[str, Any]:
    if not any(name.upper().startswith(_PREFIX) for name in os.environ):
        return {}  # which spares loading the library
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

    class Variables(BaseSettings, Settings):
        model_config = SettingsConfigDict(
            env_prefix=_PREFIX, env_nested_delimiter="__", env_ignore_empty=True, defer_build=True
        )

    try:
        return EnvSettingsSource(Variables)()
    except SettingsError as error:
        raise FailmineError(f"a FAILMINE_* variable: {error}. Write a list or a table as JSON.") from None


def _read(file: Path) -> dict[str, Any]:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise FailmineError(f"{file} is over the limit of 1 MiB for settings")
        stated = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        return Settings.model_validate(stated, context={"folder": file.parent}).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise FailmineError(f"{file}: {explain(error)}") from None
    except UnicodeDecodeError:
        raise FailmineError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FailmineError(f"{file} is not valid TOML: {error}") from None


def _overlay(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, Mapping):
            merged[key] = _overlay(merged.get(key) or {}, value)
        elif value is not None:
            merged[key] = value
    return merged
