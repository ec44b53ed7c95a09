from pathlib import Path

import click

from collector.cli.options import open_store, settings_options


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@settings_options
def command(file: Path, force: bool) -> None:
    """Write the whole store to one tar file, also while serving."""
    from collector.admin.backups import back_up

    if file.exists() and not force:
        raise click.UsageError(f"{file} exists. Choose another name, or pass --force.")
    back_up(open_store(), file)
    click.echo(f"Wrote {file} ({file.stat().st_size / 2**20:,.1f} MiB).")
