"""The host names that a server answers to.

Another site can point its own name at this machine, and a browser would then let it read our answers.
"""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from collector.access import is_loopback

# Public DNS has no such names, so no site can own one. Docker and Kubernetes use them.
_PRIVATE_ENDINGS = (".internal", ".local", ".localhost", ".svc")


def is_own_host(host: str, bound: str, hostnames: Iterable[str]) -> bool:
    """`host` is a request's Host header, and `bound` the address that the server listens on."""
    name = _name_in(host)
    if is_loopback(name) or name in {known.lower() for known in (bound, *hostnames)}:
        return True
    return _is_address(name) and not is_loopback(bound)  # behind a port mapping, people type another address


def is_private_host(host: str) -> bool:
    """Whether it is an address, or the name of a container or a service."""
    name = _name_in(host)
    return _is_address(name) or name.endswith(_PRIVATE_ENDINGS) or (bool(name) and "." not in name)


def _name_in(host: str) -> str:
    try:
        return (urlsplit(f"//{host}").hostname or "").removesuffix(".")
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
