"""What the `collector` and `miner` commands share. It imports nothing heavy, so that `--help` is quick."""

from __future__ import annotations

import importlib
import pkgutil
import sys
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from collector.streams import Streams, stdout_is_lost
from schemas.errors import FailmineError

if TYPE_CHECKING:
    from collector.store import Store
    from schemas.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])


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


def _remember(ctx: click.Context, option: click.Parameter, value: Path | None) -> None:
    ctx.meta[f"failmine.{option.name}"] = value


def settings_options(command: F) -> F:
    """Add `--data` and `--config`, which `current_settings` and `open_store` read."""
    kept: dict[str, Any] = {"expose_value": False, "callback": _remember}
    folder, file = click.Path(file_okay=False, path_type=Path), click.Path(exists=True, dir_okay=False, path_type=Path)
    config = click.option("--config", type=file, envvar="FAILMINE_CONFIG", help="The settings file.", **kept)
    return click.option("--data", type=folder, help="The data folder.", **kept)(config(command))


def selection_options(days: float | None) -> Callable[[F], F]:
    """Add `--days`, `--service` and `--environment`: the arguments of `Selection.last`."""

    def add(command: F) -> F:
        span = click.FloatRange(0, 36_500, min_open=True)
        command = click.option("--environment", help="Only this deployment environment.")(command)
        command = click.option("--service", help="Only this service.")(command)
        return click.option("--days", type=span, default=days, show_default=True, help="Only the last N days.")(command)

    return add


def server_options(*ports: str) -> Callable[[F], F]:
    """Add `--host`, `--allow-open`, and the named ones of `grpc_port`, `http_port` and `port`."""
    meanings = {
        "grpc_port": "OTLP over gRPC.  [default: 4317]",
        "http_port": "OTLP over HTTP, and feedback.  [default: 4318]",
        "port": "The page.  [default: 8432]",
    }

    def add(command: F) -> F:
        unprotected = "Allow an address beyond loopback with no token."
        command = click.option("--allow-open", is_flag=True, default=None, help=unprotected)(command)
        for port in reversed(ports):
            command = click.option("--" + port.replace("_", "-"), type=click.IntRange(0, 65535), help=meanings[port])(
                command
            )
        return click.option("--host", help="The address to bind.  [default: 127.0.0.1]")(command)

    return add


def json_option(command: F) -> F:
    return click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, and nothing else.")(command)


def let_reader_leave() -> None:
    """For a command that only prints: a reader such as `head` may leave once it has all it wants."""
    if streams := click.get_current_context().find_object(Streams):
        streams.reader_may_leave = True


def current_settings(**flags: Any) -> Settings:
    """The running command's settings. `flags` are nested like the file: `receiver={"http_port": port}`."""
    from collector.configuration import load_settings

    meta = click.get_current_context().meta
    return load_settings(meta.get("failmine.config"), {"data": meta.get("failmine.data"), **flags})


def open_store(**flags: Any) -> Store:
    """The running command's store, closed when the command ends."""
    from collector.store import Store

    return click.get_current_context().with_resource(Store(current_settings(**flags)))


def print_json_lines(values: Iterable[Any]) -> None:
    from schemas.jsontext import dumps

    sys.stdout.flush()
    for value in values:
        sys.stdout.buffer.write(dumps(value).encode() + b"\n")
        if stdout_is_lost():
            break
    sys.stdout.buffer.flush()


def printable(text: str) -> str:
    """Users' text for a terminal: control characters are shown, not obeyed."""
    harmless = "\n\t\u200c\u200d"
    return "".join(
        c if c.isprintable() or c in harmless or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in text
    )
