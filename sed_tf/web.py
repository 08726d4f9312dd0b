"""What `review` and `serve` share: a port to listen on, and telling where a request came from."""

import ipaddress
import socket
from collections.abc import Mapping

from sed_tf.errors import SettingError

LOOPBACK = "127.0.0.1"


def open_port(host: str, port: int) -> socket.socket:
    """A listening socket. Port 0 is any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise SettingError(
            f"port={port} cannot be used on {host} ({error}); give another"
        ) from None
    # Without this, each answer waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    """The address of a listening socket's first page."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def is_loopback(host: str) -> bool:
    """Whether a name or address, without a port, can only mean this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def sent_to_loopback(headers: Mapping[str, str]) -> bool:
    """False if a request uses another name, as when a site has pointed its own at this machine.

    Any port will do, for SSH tunnels.
    """
    host = headers.get("host", "")
    return is_loopback(host) or is_loopback(host.rpartition(":")[0])


def from_other_site(headers: Mapping[str, str]) -> bool:
    """Whether a browser sent a request on behalf of another site's page."""
    host = headers.get("host", "")
    own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
    return not own_origin or headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
