"""Running the server."""

import socket
from collections.abc import Callable
from pathlib import Path

from sed_tf import web
from sed_tf.models.decoding import Overrides
from sed_tf.server.options import ServeOptions

# Longer than clients and load balancers keep a connection, so that none is closed under a request.
_KEEP_ALIVE_SECONDS = 75


def serve(
    model: str | Path,
    options: ServeOptions = ServeOptions(),
    overrides: Overrides = Overrides(),
    on_ready: Callable[[str], object] = print,
) -> None:
    """Serve a model until the process is interrupted, and then finish the requests in progress.

    Args:
        model: A model's folder. When another model appears in it, that one is served.
        options: The address, token and limits.
        overrides: Changes to the decoding rules of each model.
        on_ready: Called with the server's address, once requests can be sent.
    """
    import uvicorn

    from sed_tf.server.app import create_app
    from sed_tf.server.streams import MAX_MESSAGE_BYTES

    app = create_app(model, options, overrides)

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            await app.state.streams.stop()  # Uvicorn would close them with events still on.
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app,
        log_level="warning",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        # A client that sends faster than it is heard has its pongs queued behind its audio.
        ws_ping_timeout=None,
    )
    with web.open_port(options.host, options.port) as listener:
        on_ready(web.url_of(listener))
        Server(config).run([listener])
