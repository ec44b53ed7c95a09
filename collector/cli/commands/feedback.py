from __future__ import annotations

import math
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Any

import click

from collector.cli.import_options import date_options, progress_bar, report_and_exit
from collector.cli.options import current_settings, json_option, open_store, settings_options
from collector.common.text import counted

if TYPE_CHECKING:
    from collections.abc import Iterator

    from collector.importers.votes.importer import VotesReport


def _columns(ctx: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    from collector.importers.votes.rows import FIELDS

    for pair in pairs:
        if "=" not in pair or pair.partition("=")[0] not in FIELDS:
            raise click.BadParameter(f"{pair!r} is not FIELD=HEADER with a FIELD among {', '.join(FIELDS)}")
    return dict(pair.split("=", 1) for pair in pairs)


def _scale(ctx: click.Context, option: click.Parameter, ends: tuple[float, float] | None) -> tuple[float, float] | None:
    if ends and not -math.inf < ends[0] < ends[1] < math.inf:
        raise click.BadParameter("give the lowest score and then the highest, such as 1 5")
    return ends


def _encoding(ctx: click.Context, option: click.Parameter, name: str | None) -> str:
    try:
        "a".encode(name or "utf-8")
    except LookupError:
        raise click.BadParameter(f"{name!r} is not an encoding such as cp1252 or utf-16") from None
    return name or "utf-8-sig"


@click.command("feedback")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=HEADER",
    callback=_columns,
    help="The column that holds a field, such as conversation_id='Case number'. An empty HEADER turns it off.",
)
@click.option("--scale", type=(float, float), metavar="MIN MAX", callback=_scale, help="The range of the scores.")
@click.option("--name", help="The feedback's name, which rules refer to.")
@click.option("--service", help="The service, for conversation ids that several services use.")
@date_options
@click.option("--encoding", callback=_encoding, help="The file's encoding, if it is not UTF-8.")
@click.option("--dry-run", is_flag=True, help="Show how the file is read, and store nothing.")
@json_option
@settings_options
def command(file: Path, dry_run: bool, as_json: bool, **stated: Any) -> None:
    """Backfill feedback from CSV, JSON or JSON Lines.

    A bad row is reported and the rest is kept. Importing a file twice changes nothing.
    """
    from collector.importers.votes.cells import VoteOptions
    from collector.importers.votes.importer import VotesReport, import_votes, read_votes

    options = VoteOptions(**stated)
    with progress_bar([file]) as progress:
        if dry_run:
            report = VotesReport(file=str(file))
            for _ in read_votes(file, options, current_settings().feedback, report, progress):
                pass
        else:
            report = import_votes(open_store(), file, options, progress)
    report_and_exit([report], [*_describe(report), *(["Nothing was stored."] if dry_run else [])], as_json)


def _describe(report: VotesReport) -> Iterator[str]:
    meanings = ", ".join(f"{count:,} {meaning}" for meaning, count in sorted(report.meanings.items()))
    others = {"unrated row": report.unrated_rows, "bad row": report.bad_rows}
    rest = "".join(f", {counted(count, noun)}" for noun, count in others.items() if count)
    yield f"{report.file}: {counted(report.votes, 'vote')}{f' ({meanings})' if meanings else ''}{rest}"
    if report.columns:
        yield "Columns: " + ", ".join(f"{field}={header!r}" for field, header in report.columns.items())
    if report.unmatched:
        yield f"No turn matches {counted(report.unmatched, 'vote')} yet. They are kept, and match when it arrives."
    for group in report.unsettled:
        yield f"\nNo polarity for {counted(group.votes, 'vote')} named {group.name!r} ({', '.join(group.seen)})."
        yield "Import again with --scale MIN MAX if they are scores, or check this rule and add it to failmine.toml:"
        yield indent(group.rule, "    ")
