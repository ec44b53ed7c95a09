"""Notes each kind of fault once, with an input that shows it."""

import hashlib
import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TOP = Path(__file__).parents[2]
SLOW_SECONDS = 3


class TooSlow(BaseException):
    """Not an Exception, which the code under test might catch."""


class Findings:
    def __init__(self, folder: Path) -> None:
        self.folder, self.kinds = folder, set[str]()

    @contextmanager
    def noting(self, given: bytes) -> Iterator[None]:
        try:
            yield
        except (Exception, TooSlow) as fault:  # noqa: BLE001 - each is a finding
            self.note(fault, given)

    def is_new(self, fault: BaseException) -> bool:
        return kind_of(fault) not in self.kinds

    def note(self, fault: BaseException, given: bytes) -> None:
        if not self.is_new(fault):
            return
        self.kinds.add(kind := kind_of(fault))
        kept = self.folder / hashlib.sha1(given).hexdigest()[:12]
        kept.write_bytes(given)
        kept.with_suffix(".txt").write_text("".join(traceback.format_exception(fault)), errors="backslashreplace")
        print(f"{kind}: {str(fault)[:200]!a}; see {kept}", flush=True)


def kind_of(fault: BaseException) -> str:
    """The type of fault, and the last line of the product that it passed through."""
    places = [(Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(fault.__traceback__)]
    ours = [(path.relative_to(TOP), line) for path, line in places if path.is_relative_to(TOP)]
    path, line = ([place for place in ours if place[0].parts[0] in ("collector", "miner")] or ours)[-1]
    return f"{type(fault).__name__} at {path}" + ("" if isinstance(fault, TooSlow | RecursionError) else f":{line}")


@contextmanager
def time_limit() -> Iterator[None]:
    """Counts CPU time, so that a busy machine finds nothing."""

    def stop(*_: object) -> None:
        raise TooSlow(f"it took over {SLOW_SECONDS} s")

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, SLOW_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
