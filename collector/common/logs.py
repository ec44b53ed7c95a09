"""A server's log, which must hold no conversation text."""

import logging
import traceback
from pathlib import Path

from schemas.errors import UnavailableError


def log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z")
    for package in ("collector", "miner"):
        logging.getLogger(package).setLevel(logging.INFO)


def describe_fault(fault: BaseException) -> str:
    """What kind of fault it was and where. Its message is left out, as it may quote the data."""
    if isinstance(fault, UnavailableError | OSError):
        return str(fault)
    frames = traceback.extract_tb(fault.__traceback__)[-3:]
    places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return f"{type(fault).__name__} at {places}"
