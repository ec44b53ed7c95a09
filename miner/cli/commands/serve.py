import click

from collector.cli.options import open_store, server_options, settings_options


@click.command("serve")
@server_options("port")
@settings_options
def command(allow_open: bool | None, host: str | None, port: int | None) -> None:
    """Serve the labelling page, and sample on schedule, until stopped."""
    from collector.common.http.server import stop_signal
    from collector.common.logs import log_to_stderr
    from miner.server import serve

    log_to_stderr()
    store = open_store(web={"host": host, "port": port}, access={"allow_open": allow_open})
    with stop_signal() as stopping, serve(store) as page:
        click.echo(f"Page       {page}\nData       {store.place}")
        stopping.wait()
