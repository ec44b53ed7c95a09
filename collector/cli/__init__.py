"""The `collector` command."""

from collector.cli.group import Commands


def main() -> None:
    Commands("collector", "Receive spans and feedback, and look after the store.")()
