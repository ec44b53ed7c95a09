"""Who may reach a server: tokens, TLS, and the host names that it answers to."""

import base64
import hmac
import ipaddress
import ssl
from collections.abc import Iterable, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from pydantic import SecretStr

from collector.common.http.server import Tls
from schemas.errors import FailmineError
from schemas.settings.collector import AccessSettings

# Public DNS has no such names, so no site can own one. Docker and Kubernetes use them.
_PRIVATE_ENDINGS = (".internal", ".local", ".localhost", ".svc")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def refuse_open(host: str, settings: AccessSettings, protected: bool, setting: str) -> None:
    """Raise if a server would be reachable from other machines with no token."""
    if not (protected or settings.allow_open or is_loopback(host)):
        raise FailmineError(
            f"{host} can be reached from other machines, and nothing protects it. Set access.{setting} "
            f"(FAILMINE_ACCESS__{setting.upper()}), or pass --allow-open if the network is trusted."
        )


def _offered(headers: Mapping[str, str]) -> list[bytes]:
    """Vendors' clients send a key as Bearer, as either half of Basic, or as x-api-key."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    offered = [headers.get("x-api-key", "").encode()]
    if scheme.lower() == "bearer":
        offered.append(value.strip().encode())
    elif scheme.lower() == "basic":
        with suppress(ValueError):
            offered += base64.b64decode(value).split(b":", 1)
    return offered


def has_valid_token(headers: Mapping[str, str], tokens: Iterable[SecretStr | None]) -> bool:
    """Whether the headers hold one of the tokens. True if none of them is set."""
    secrets = [token.get_secret_value().encode() for token in tokens if token]
    return not secrets or any(hmac.compare_digest(given, secret) for given in _offered(headers) for secret in secrets)


def load_tls(settings: AccessSettings) -> Tls | None:
    if not (settings.tls_certificate and settings.tls_key):
        return None
    tls = Tls(settings.tls_certificate, settings.tls_key)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*tls, password="")
    except OSError as error:
        raise FailmineError(
            f"{tls.certificate} and {tls.key} are not a PEM certificate and its unencrypted key: {error.strerror}"
        ) from None
    return tls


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
