"""A subprocess that can be ended with all that it started. Its output goes to files, so it never blocks on us."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

MAX_OUTPUT_MIB = 64
_POLL_SECONDS, _TRACK_SECONDS, _GRACE_SECONDS = 0.01, 0.5, 2


class TimedOutError(Exception):
    """The deadline passed."""


class TooMuchOutputError(Exception):
    """The process wrote more than MAX_OUTPUT_MIB."""


class StoppedError(Exception):
    """The whole run is being stopped."""


@dataclass(frozen=True)
class Deadline:
    at: float
    stop: threading.Event

    @classmethod
    def after(cls, seconds: float, stop: threading.Event) -> Self:
        return cls(time.monotonic() + seconds, stop)

    def pause(self) -> None:
        """Sleep briefly. Raises if the deadline has passed or the run is being stopped."""
        if self.stop.wait(_POLL_SECONDS):
            raise StoppedError
        if time.monotonic() > self.at:
            raise TimedOutError


class Process:
    def __init__(self, command: Sequence[str], cwd: Path, environment: Mapping[str, str], log: Path) -> None:
        self.stdout, self.stderr = log.with_suffix(".stdout"), log.with_suffix(".stderr")
        with self.stdout.open("wb") as out, self.stderr.open("wb") as err:
            self._child = subprocess.Popen(
                command, cwd=cwd, env=environment, stdin=subprocess.PIPE, stdout=out, stderr=err, start_new_session=True
            )
        self._family = {psutil.Process(self._child.pid)}
        self._tracked_at = time.monotonic()
        self._writer = ThreadPoolExecutor(1)  # a write blocks for as long as the process does not read
        self._reader = self.stdout.open("rb")
        self._partial = bytearray()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def send(self, data: bytes, *, last: bool) -> None:
        self._writer.submit(self._write, data, last)

    def _write(self, data: bytes, last: bool) -> None:
        assert self._child.stdin
        with suppress(OSError, ValueError):  # it need not read its input, which may be closed already
            self._child.stdin.write(data)
            self._child.stdin.flush()
        if last:
            with suppress(OSError):
                self._child.stdin.close()

    def lines(self, deadline: Deadline) -> Iterator[bytes]:
        """The lines of its output that are still unread, until it exits."""
        while True:
            running = self._running()
            while piece := self._reader.readline(2**20):
                self._partial += piece
                if self._reader.tell() > MAX_OUTPUT_MIB * 2**20:
                    raise TooMuchOutputError
                if piece.endswith(b"\n"):
                    yield self._take()
            if not running:
                yield self._take()
                return
            deadline.pause()

    def _take(self) -> bytes:
        line, self._partial = bytes(self._partial), bytearray()
        return line

    def wait(self, deadline: Deadline) -> int:
        """Its exit code, which is negative for a signal."""
        while self._running():
            deadline.pause()
        return self._child.returncode

    def has_survivors(self) -> bool:
        """Whether it, or something that it started, is still running."""
        self._track()
        return bool(self._family)

    def stderr_tail(self, most: int = 600) -> str:
        """The end of what it wrote to stderr."""
        with self.stderr.open("rb") as file:
            start = file.seek(max(0, self.stderr.stat().st_size - most))
            lines = file.read().decode(errors="replace").strip().splitlines()
        whole = lines[1:] if start and len(lines) > 1 else lines
        return " | ".join(line.strip() for line in whole[-4:] if line.strip(" ^~"))

    def _running(self) -> bool:
        exited = self._child.poll() is not None
        if exited or time.monotonic() - self._tracked_at > _TRACK_SECONDS:
            self._track()
        if self.stdout.stat().st_size + self.stderr.stat().st_size > MAX_OUTPUT_MIB * 2**20:
            raise TooMuchOutputError
        return not exited

    def _track(self) -> None:
        """Note its session's processes and their descendants. A child may leave the session, or lose its parent."""
        self._tracked_at = time.monotonic()
        if not self._family:
            return  # the session is over, and its id may be someone else's by now
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if os.getsid(pid) == self._child.pid:
                    self._family.add(psutil.Process(pid))
        descendants: set[psutil.Process] = set()
        for member in self._family:
            if member not in descendants:
                with suppress(psutil.Error):
                    descendants.update(member.children(recursive=True))
        self._family = set(filter(_is_alive, self._family | descendants))

    def end(self) -> None:
        """End it and all that it started. They are asked first, so that an exporter can send its last spans."""
        self._signal(psutil.Process.terminate, _GRACE_SECONDS)
        for _ in range(10):  # one may fork as it is being killed
            self._signal(psutil.Process.kill, _GRACE_SECONDS / 10)
        self._child.wait()
        self.send(b"", last=True)
        self._writer.shutdown(wait=False)
        self._reader.close()

    def _signal(self, send: Callable[[psutil.Process], None], seconds: float) -> None:
        self._track()
        for member in self._family:
            with suppress(psutil.Error):
                send(member)
        until = time.monotonic() + seconds
        while any(map(_is_alive, self._family)) and time.monotonic() < until:
            time.sleep(_POLL_SECONDS)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
