"""Errors that reach a user as a message, never as a traceback."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class FailmineError(Exception):
    """Bad usage or input. The message names the cause and the fix."""


class NotFoundError(FailmineError):
    """An id names nothing."""


class ConflictError(FailmineError):
    """Someone else changed the same thing first."""


class TooLargeError(FailmineError):
    """An input is past a stated limit."""


class UnavailableError(FailmineError):
    """A temporary fault: the same request can succeed later."""


class MalformedError(FailmineError):
    """A body that is not the export request it claims to be."""


class UnsupportedTypeError(FailmineError):
    """A content type that is not OTLP's."""


class UnauthorizedError(FailmineError):
    """A missing or wrong token."""


class ForbiddenError(FailmineError):
    """A request from a page whose origin is not allowed, or for another site's name."""


class TooFrequentError(FailmineError):
    """A sender is past its rate."""


def explain(error: ValidationError, most: int = 5) -> str:
    """Pydantic's findings on one line, each as `field: problem`."""
    findings = []
    for finding in error.errors(include_url=False)[:most]:
        field = ".".join(map(str, finding["loc"]))
        unknown = finding["type"] == "extra_forbidden"
        problem = "unknown field; check its spelling" if unknown else finding["msg"].removeprefix("Value error, ")
        findings.append(f"{field}: {problem}" if field else problem)
    more = error.error_count() - most
    return "; ".join(findings) + (f"; and {more} more" if more > 0 else "")
