"""Tries inputs on a target, and holds each to the oracles."""

import logging
import sys
import warnings
from contextlib import suppress
from typing import Any

from benchmarks.fuzz.findings import Findings, time_limit
from benchmarks.fuzz.publishing import Accepted, check_publishing
from benchmarks.fuzz.targets.base import Target, split
from collector.common import parquet_process

BATCH = 500

_REACHING_OUT = frozenset({"socket.connect", "socket.getaddrinfo", "subprocess.Popen", "os.system"})


def _forbid_reaching_out(event: str, arguments: tuple[Any, ...]) -> None:
    """No input may make a parser fetch an address or run a command, other than the reader of Parquet."""
    if event in _REACHING_OUT:
        assert event == "subprocess.Popen" and parquet_process.__file__ in arguments[1], event


class Tries:
    def __init__(self, target: Target, findings: Findings) -> None:
        self.count = 0
        self._target, self._findings = target, findings
        self._outcomes, self._waiting = set[int](), list[Accepted]()
        sys.addaudithook(_forbid_reaching_out)
        logging.disable()
        warnings.simplefilter("ignore")  # such as protobuf's, about a boolean for an enum

    def attempt(self, given: bytes) -> None:
        self.count += 1
        intake = self._target.intake
        intake.entries = []
        with self._findings.noting(given), time_limit():
            with suppress(*self._target.refusals):
                self._target.parse(*split(given))
            # Publishing is slow, so an input that comes to the same runs and votes as an earlier one is left out.
            if intake.entries and (outcome := intake.read()) not in self._outcomes:
                self._outcomes.add(outcome)
                self._waiting.append(Accepted(given, intake.entries))

    def publish(self, at_least: int = BATCH) -> None:
        if len(self._waiting) >= at_least:
            check_publishing(self._waiting, self._findings)
            self._waiting = []
