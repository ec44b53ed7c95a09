"""Why the proxy could not give the agent its model's reply."""

from schemas.errors import FailmineError


class RefusedError(FailmineError):
    """A request or reply that cannot be passed on safely."""


class UnreachableError(FailmineError):
    """The model's endpoint gave no answer."""
