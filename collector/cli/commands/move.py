import click

from collector.cli.options import current_settings, settings_options


@click.command("move")
@settings_options
def command() -> None:
    """Copy the data folder's store to the cluster in [storage].

    Every file and row is read back and compared. If it is interrupted, run it again.
    """
    from tqdm import tqdm

    from collector.admin.move import move

    settings = current_settings()
    with tqdm(desc="Copying", unit=" files", disable=None) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        moved = move(settings, progress)
    if not moved:
        click.echo(f"{settings.data} has been moved already. Nothing that it received since was copied.")
        return
    click.echo(f"Copied and verified. Files: {moved.files:,}. Traces: {moved.traces:,}.")
    click.echo(f"{settings.data} still holds the old copy, which an erasure cannot reach. Delete it when you are sure.")
