"""Downloading an encoder's weights once, checked against their SHA-256."""

import logging
import sys
from pathlib import Path

import pooch

from sed_tf.errors import EncoderError

log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 30


def _failed(name: str, source: str, cause: object) -> EncoderError:
    return EncoderError(
        f"{name}: could not download {source} ({cause}); try again, or fetch that file "
        f"yourself and give the encoder as {name}:FILE"
    )


def from_url(name: str, url: str, sha256: str) -> Path:
    """The cached copy of a file. A download that fails leaves nothing behind."""
    cache, file_name = Path(pooch.os_cache("sed-tf")), url.rpartition("/")[2]
    if not (cache / file_name).exists():
        log.info("Downloading %s from %s into %s.", name, url, cache)
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=_TIMEOUT_SECONDS)
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", file_name, cache, None, downloader))
    except ValueError:
        raise _failed(name, url, "what arrived has the wrong checksum") from None
    except OSError as error:
        raise _failed(name, url, error) from None


def from_hugging_face(name: str, repository: str, file_name: str, sha256: str) -> Path:
    """A file in Hugging Face's own cache. The network is used only if no good copy is there."""
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(repository, file_name)
    if isinstance(cached, str) and pooch.file_hash(cached) == sha256:
        return Path(cached)
    source = f"{file_name} of {repository} on Hugging Face"
    log.info("Downloading %s: %s.", name, source)
    try:
        path = huggingface_hub.hf_hub_download(
            repository, file_name, force_download=isinstance(cached, str)
        )
    except Exception as error:  # Its HTTP libraries' errors share no narrower type.
        raise _failed(name, source, str(error).partition("\n")[0]) from None
    if pooch.file_hash(path) != sha256:
        raise _failed(name, source, "what arrived has the wrong checksum")
    return Path(path)
