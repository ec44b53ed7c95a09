"""Runs failmine's commands in this process, on the test's store."""

from click.testing import CliRunner

from collector.cli.group import Commands


def _invoke(program, arguments, stdin, status):
    result = CliRunner().invoke(Commands(program, ""), list(map(str, arguments)), stdin, catch_exceptions=False)
    assert status in (None, result.exit_code), result.output
    return result


def collector(*arguments, stdin=None, status=None):
    return _invoke("collector", arguments, stdin, status)


def miner(*arguments, stdin=None, typed=None, status=None):
    """`typed` is the lines given to a prompt."""
    return _invoke("miner", arguments, stdin if typed is None else "".join(f"{line}\n" for line in typed), status)
