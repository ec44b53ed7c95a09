"""Reads Parquet in a process of its own, because some damage makes Arrow print a panic or abort its process.

The process prints JSON lines: the file's metadata, and then each row. A number stands for a row of that many bytes that
is too long, and a string is the error at which it stopped.
"""

import io
import json
import signal
import subprocess
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

_ROWS_AT_ONCE = 32  # one may be a whole trace


@contextmanager
def _start(file: IO[bytes], longest_row: int) -> Iterator["subprocess.Popen[bytes]"]:
    command = [sys.executable, "-P", __file__, str(longest_row)]
    with subprocess.Popen(command, stdin=file, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def read_lines(file: IO[bytes], longest_row: int) -> Generator[bytes, None, None]:
    with _start(file, longest_row) as process:
        yield from (line for line in process.stdout or () if line.endswith(b"\n"))
        if process.wait():
            yield b'"its reader stopped"'


def aborts_reader(path: Path) -> bool:
    with path.open("rb") as file, _start(file, 0) as process:
        process.communicate()
        return process.returncode == -signal.SIGABRT


def _print_lines(longest_row: int) -> None:
    from arro3.io import read_parquet, write_ndjson

    out = sys.stdout.buffer
    try:
        batches = read_parquet(sys.stdin.buffer, batch_size=_ROWS_AT_ONCE)
        out.write(json.dumps(batches.schema.metadata_str).encode() + b"\n")
        for batch in batches:
            write_ndjson(batch, written := io.BytesIO(), explicit_nulls=True)
            for row in written.getvalue().splitlines():
                out.write(b"%d\n" % len(row) if len(row) > longest_row else row + b"\n")
            out.flush()  # an abort would lose what waits here
    except BaseException as error:  # noqa: BLE001 - a panic is no Exception
        out.write(json.dumps(str(error)).encode() + b"\n")


if __name__ == "__main__":
    _print_lines(int(sys.argv[1]))
