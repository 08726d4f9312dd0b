"""Who may use the server: holders of its token or, without one, anyone but other sites' pages."""

import hmac

from fastapi import HTTPException
from fastapi.requests import HTTPConnection

from sed_tf import web


class Access:
    """A dependency that refuses a request before its body is read."""

    def __init__(self, token: str | None, host: str) -> None:
        self._token, self._on_loopback = token, web.is_loopback(host)

    async def __call__(self, connection: HTTPConnection) -> None:
        if self._token:
            if not hmac.compare_digest(_given_token(connection).encode(), self._token.encode()):
                raise HTTPException(
                    401,
                    "the token is missing or wrong; send the header Authorization: Bearer TOKEN",
                    {"WWW-Authenticate": "Bearer"},
                )
        elif self._on_loopback and not web.sent_to_loopback(connection.headers):
            raise HTTPException(
                403, "the request names another host; use localhost, or serve with a token"
            )
        elif web.from_other_site(connection.headers):
            raise HTTPException(403, "other sites' pages are refused; serve with a token")


def _given_token(connection: HTTPConnection) -> str:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    # A browser cannot add a header to a WebSocket.
    is_socket = connection.scope["type"] == "websocket"
    return connection.query_params.get("token", "") if is_socket else ""
