import click

from collector.cli.options import open_store, settings_options


@click.command("upkeep")
@settings_options
def command() -> None:
    """Apply retention and compact files now, as a server does every minute."""
    from collector.maintenance import upkeep
    from collector.store import integrity
    from collector.worker.flush import flush

    store = open_store()
    while integrity.reread_once(store):
        pass
    flush(store)
    upkeep.run(store)
