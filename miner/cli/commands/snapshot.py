from pathlib import Path

import click

from collector.cli.options import open_store, selection_options, settings_options


@click.command("snapshot")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@selection_options(days=None)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@settings_options
def command(file: Path, days: float | None, service: str | None, environment: str | None, force: bool) -> None:
    """Write the views to a self-contained DuckDB file."""
    from collector.admin.snapshot import snapshot
    from schemas.selection import Selection

    if file.exists() and not force:
        raise click.UsageError(f"{file} exists. Choose another name, or pass --force.")
    count = snapshot(open_store(), file, Selection.last(days, service, environment))
    click.echo(f"Wrote {file}. Trajectories: {count:,}. It is not redacted.")
