import click

from collector.cli.options import open_store, server_options, settings_options


@click.command("up")
@server_options("grpc_port", "http_port", "port")
@settings_options
def command(allow_open: bool | None, host: str | None, port: int | None, **ports: int | None) -> None:
    """Run `collector serve` and `miner serve` together."""
    from collector.common.http.server import stop_signal
    from collector.common.logs import log_to_stderr
    from miner.server import up

    log_to_stderr()
    store = open_store(
        receiver={"host": host, **ports}, web={"host": host, "port": port}, access={"allow_open": allow_open}
    )
    with stop_signal() as stopping, up(store) as at:
        click.echo(f"Page       {at.page}\nOTLP/gRPC  {at.grpc}\nOTLP/HTTP  {at.http}\nData       {store.place}")
        stopping.wait()
