"""Each fault's answer in both transports. A fault with no name is retryable: a 500 would lose the batch."""

import logging
from typing import NamedTuple

from grpc import StatusCode

from collector.common.logs import describe_fault
from schemas import errors

RETRY_SECONDS = 1  # a longer wait than an exporter's budget makes it drop the batch at once

log = logging.getLogger(__name__)


class Refusal(NamedTuple):
    cause: str
    http: int
    grpc: StatusCode
    message: str = ""

    @property
    def retryable(self) -> bool:
        return self.grpc is StatusCode.UNAVAILABLE


_UNAVAILABLE = Refusal("unavailable", 503, StatusCode.UNAVAILABLE)
_REFUSALS = (
    (errors.UnavailableError, _UNAVAILABLE),
    (errors.TooFrequentError, Refusal("too_frequent", 429, StatusCode.UNAVAILABLE)),
    (errors.TooLargeError, Refusal("too_large", 413, StatusCode.RESOURCE_EXHAUSTED)),
    (errors.UnauthorizedError, Refusal("unauthorized", 401, StatusCode.UNAUTHENTICATED)),
    (errors.ForbiddenError, Refusal("unauthorized", 403, StatusCode.PERMISSION_DENIED)),
    (errors.UnsupportedTypeError, Refusal("malformed", 415, StatusCode.INVALID_ARGUMENT)),
    (errors.FailmineError, Refusal("malformed", 400, StatusCode.INVALID_ARGUMENT)),
)
CAUSES = tuple(dict.fromkeys(answer.cause for _, answer in _REFUSALS))


def refusal_for(fault: Exception) -> Refusal:
    for kind, answer in _REFUSALS:
        if isinstance(fault, kind):
            return answer._replace(message=str(fault))
    log.error("a request failed: %s", describe_fault(fault))
    return _UNAVAILABLE._replace(message="a temporary fault; try again")
