"""Limits how often one address may ask."""

import time
from collections import OrderedDict
from collections.abc import Callable

_BURST_SECONDS = 20
_MOST_SENDERS = 10_000


class RateLimiter:
    """A token bucket for each address. A large body is let through, and counts against the sender's later requests."""

    def __init__(self, per_second: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_second, self._clock = per_second, clock
        self._paid_until: OrderedDict[str, float] = OrderedDict()

    def allows(self, sender: str) -> bool:
        return self._paid_until.get(sender, 0) - self._clock() <= _BURST_SECONDS

    def charge(self, sender: str, requests: float) -> None:
        since = max(self._paid_until.pop(sender, 0), self._clock())
        self._paid_until[sender] = since + requests / self._per_second
        if len(self._paid_until) > _MOST_SENDERS:
            self._paid_until.popitem(last=False)
