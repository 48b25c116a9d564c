"""Where a webhook may point: at public addresses, and at the networks that it is allowed."""

import ipaddress
import socket
from collections.abc import Callable, Iterable

import httpx

from kg.errors import UsageError

Resolver = Callable[[str], list[str]]
_Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_CARRIERS = [ipaddress.ip_network(network) for network in ("64:ff9b::/96", "::/96")]
"""IPv6 networks whose addresses end in the IPv4 address that they lead to."""


def resolve(host: str) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def parse(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
        parsed.raw_host.decode().encode("idna")
        is_usable = parsed.scheme in ("http", "https") and parsed.host
    except (httpx.InvalidURL, ValueError):
        is_usable = False
    if not is_usable or not 0 < (80 if parsed.port is None else parsed.port) < 65536:
        raise UsageError("A webhook needs an http or https URL, such as https://example.com/hook.")
    return parsed


def networks(allow: Iterable[str]) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    try:
        return [ipaddress.ip_network(each, strict=False) for each in allow]
    except ValueError as error:
        raise UsageError(f"{error}. Write an allowance as 10.1.2.3 or 10.0.0.0/8.") from None


def addresses(url: httpx.URL, allow: Iterable[str], resolver: Resolver = resolve) -> list[str]:
    """The addresses to connect to. Looking the name up again could give others, so do not.

    Raises `OSError` if the name does not resolve.
    """
    allowed = networks(allow)
    found = resolver(url.raw_host.decode())
    for address in (_destination(ipaddress.ip_address(each)) for each in found):
        if not _is_public(address) and not any(address in network for network in allowed):
            raise UsageError(
                f"{url.host} is at {address}, which is not a public address. "
                f"If that is meant, add the webhook with: --allow {address}"
            )
    return found


def _destination(address: _Address) -> _Address:
    if isinstance(address, ipaddress.IPv4Address) or address.is_loopback:
        return address
    if any(address in network for network in _CARRIERS):
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: _Address) -> bool:
    is_special = address.is_multicast or address.is_reserved
    return address.is_global and not is_special and not getattr(address, "is_site_local", False)
