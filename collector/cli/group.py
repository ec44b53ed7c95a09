"""The group of commands that each program is, and its exit codes. It imports nothing heavy, so `--help` is quick."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from typing import Any, NoReturn

import click

from collector.cli.streams import Streams
from schemas.errors import FailmineError


class _InputError(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    """A group whose commands are the modules of `NAME.cli.commands`, each with a `command`."""

    def __init__(self, name: str, description: str) -> None:
        super().__init__(name, help=description, context_settings={"help_option_names": ["-h", "--help"]})
        self.package = importlib.import_module(f"{name}.cli.commands")
        click.version_option(package_name="failmine")(self)

    def __call__(self, *args: Any, **options: Any) -> NoReturn:
        """Run as the process. A command whose output is lost still does its work and keeps its verdict."""
        streams, code = Streams(), 0
        try:
            self.main(*args, obj=streams, **options)
        except SystemExit as stop:
            code = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        sys.exit(streams.exit_code(code))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name.rstrip("_") for module in pkgutil.iter_modules(self.package.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in pkgutil.iter_modules(self.package.__path__):
            if module.name.rstrip("_") == cmd_name:  # `import_.py` is `import`
                command: click.Command = importlib.import_module(f"{self.package.__name__}.{module.name}").command
                return command
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except FailmineError as error:
            raise _InputError(str(error)) from None
        except OSError as error:
            raise _InputError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None
