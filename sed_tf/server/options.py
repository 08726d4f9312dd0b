"""The server's settings and limits."""

import dataclasses
import os
import re
from pathlib import Path

from sed_tf import web
from sed_tf.errors import SettingError
from sed_tf.settings import Settings, setting

TOKEN_VARIABLE = "SED_TF_TOKEN"


@dataclasses.dataclass(frozen=True)
class Limits(Settings):
    """What the server refuses."""

    max_megabytes: float = setting(500.0, "The largest upload.", low=0.001, high=1e6)
    max_seconds: float = setting(3600.0, "The longest uploaded recording.", low=0.001, high=1e7)
    max_waiting: int = setting(64, "Requests that may upload or wait for a worker.", low=0)
    max_streams: int = setting(32, "Live streams at a time.", low=0)
    idle_seconds: float = setting(
        30.0, "End an upload or stream that sends nothing for this long.", low=0.1, high=1e6
    )


@dataclasses.dataclass(frozen=True)
class BandOptions(Settings):
    """What to do with audio that lacks bands. A request may change it."""

    allow_low_rate: bool = setting(False, "Accept audio that lacks a band the model relies on.")


@dataclasses.dataclass(frozen=True)
class ServeOptions(Limits, BandOptions):
    """Where the server listens, whom it answers, and its limits."""

    host: str = setting(web.LOOPBACK, "The address to listen on; 0.0.0.0 is every network.")
    port: int = setting(8000, "The port; 0 is any that is free.", low=0, high=65535)
    token_file: str | None = setting(
        None, f"A file with a token that clients must send. Or set {TOKEN_VARIABLE}."
    )
    workers: int | None = setting(None, "Recordings at a time, if not one a core.", low=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.host.strip():  # A socket would take that for every network.
            raise SettingError("host= is empty; give an address, or leave it out for loopback")

    def token(self) -> str | None:
        """The token from `token_file` or else the environment, or None if neither gives one."""
        if self.token_file is not None:
            where = f"token_file={self.token_file}"
            token = Path(self.token_file).expanduser().read_text("utf-8-sig", "replace")
        elif TOKEN_VARIABLE in os.environ:
            where, token = TOKEN_VARIABLE, os.environ[TOKEN_VARIABLE]
        else:
            return None
        if not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise SettingError(
                f"{where} is empty or is not one word of ASCII; make one with openssl rand -hex 24"
            )
        return token
