"""Refusing requests that come from another site, or by another host name."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sed_tf import web

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; "
        "img-src data:; connect-src 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _refusal(method: str, headers: Headers) -> str | None:
    """Why a request must be refused, or None."""
    if not web.sent_to_loopback(headers):
        return "Open this page as 127.0.0.1 or localhost."
    if web.from_other_site(headers):
        return "Requests from other sites are refused. Paste this page's address into the browser."
    # Browsers do not send JSON to another site without its permission.
    if method == "POST" and not headers.get("content-type", "").startswith("application/json"):
        return "Send JSON, with the content type application/json."
    return None


class LocalOnly:
    """Middleware that lets through only the app's own page and programs on this machine."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = _refusal(scope["method"], Headers(scope=scope)) if scope["type"] == "http" else ""
        app = PlainTextResponse(refusal, 403) if refusal else self._app
        await app(scope, receive, send_with_headers)
