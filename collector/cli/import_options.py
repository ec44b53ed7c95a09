"""What `collector import` and `collector feedback` share. It imports nothing heavy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import click

from collector.cli.options import F
from collector.cli.streams import print_json_lines
from collector.common.text import printable

if TYPE_CHECKING:
    from collector.importers.compression import Progress
    from collector.importers.report import FileReport


def _zone(ctx: click.Context, option: click.Parameter, name: str) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.BadParameter(f"{name!r} is not a time zone such as Europe/Berlin") from None


def date_options(command: F) -> F:
    """Add `--timezone` (as `zone`) and `--date-order`."""
    order = click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read a date like 01/02/2026.")
    zone_help = "The zone of times that name none."
    zone = click.option("--timezone", "zone", default="UTC", show_default=True, callback=_zone, help=zone_help)
    return zone(order(command))


@contextmanager
def progress_bar(paths: Sequence[Path]) -> Iterator[Progress]:
    """A bar on a terminal, after the first second."""
    from tqdm import tqdm

    total = sum(path.stat().st_size for path in paths) if all(path.is_file() for path in paths) else None
    with tqdm(total=total, unit="B", unit_scale=True, delay=1, leave=False, disable=None) as bar:
        yield bar.update


def report_and_exit(reports: Sequence[FileReport], summary: Sequence[str], as_json: bool) -> None:
    """Bad rows go to standard error and make the exit code 2, though the rest was kept."""
    for report in reports:
        for problem in report.describe_problems():
            click.echo(printable(problem), err=True)
    if as_json:
        print_json_lines(reports)
    else:
        click.echo(printable("\n".join(summary)))
    if any(report.bad_rows for report in reports):
        raise click.exceptions.Exit(2)
