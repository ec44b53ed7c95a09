from pathlib import Path

import click

from collector.cli.options import current_settings, settings_options


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--check", is_flag=True, help="Only verify the backup.")
@click.option("--yes", is_flag=True, help="Replace the store that is there.")
@click.option("--allow-damaged", is_flag=True, help="Restore what a backup of a damaged store holds.")
@settings_options
def command(file: Path, check: bool, yes: bool, allow_damaged: bool) -> None:
    """Verify a backup and put it in the data folder, or the cluster."""
    from collector.admin.restore import open_backup, restore

    settings = current_settings()
    if check:
        with open_backup(settings, file) as (_, manifest):
            click.echo(f"{file} is whole. It was made at {manifest.made_at:%Y-%m-%d %H:%M} UTC.")
        return
    restored = restore(settings, file, yes, allow_damaged)
    place = settings.storage.files or settings.data
    click.echo(f"Restored {place} as it was at {restored.made_at:%Y-%m-%d %H:%M} UTC.")
    if not restored.erasures_kept:
        click.echo("The old catalog was damaged: repeat any erasure made since the backup.", err=True)
