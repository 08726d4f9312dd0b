"""From an encoder's name, as `--encoder` takes it, to an `Embedder`."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sed_tf import storage
from sed_tf.encoders.embedding import Embedder, checksum
from sed_tf.encoders.encoder import Converted, Encoder
from sed_tf.encoders.runtimes import RUNTIMES
from sed_tf.errors import EncoderError, SettingError, needing_whole_install

CHOICES = "yamnet[:FILE], whisper-tiny[:FILE], whisper-base[:FILE], birdnet:FILE or onnx:FILE"
# Raise this when a change to a converter changes its embeddings.
_CONVERSION_VERSION = 1


class _Kind(NamedTuple):
    """`expected` says what its file is. `fetch` downloads that, where the makers allow it."""

    convert: Callable[[Path], Converted]
    expected: str
    fetch: Callable[[], Path] | None = None


@needing_whole_install()
def _kind(name: str) -> _Kind | None:
    """Imports only what this kind needs."""
    if name == "yamnet":
        from sed_tf.encoders import download, yamnet

        return _Kind(
            yamnet.convert,
            "Google's yamnet.h5",
            lambda: download.from_url(name, yamnet.URL, yamnet.SHA256),
        )
    if name in ("whisper-tiny", "whisper-base"):
        from sed_tf.encoders import download, whisper

        source = f"openai/{name}", whisper.FILE, whisper.SHA256[name]
        return _Kind(
            whisper.convert,
            f"Whisper's {whisper.FILE}",
            lambda: download.from_hugging_face(name, *source),
        )
    if name == "birdnet":
        from sed_tf.encoders import birdnet

        return _Kind(birdnet.convert, "BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite")
    if name == "onnx":
        from sed_tf.encoders import onnx_file

        return _Kind(onnx_file.convert, "an ONNX network from samples to embeddings")
    return None


def _dimensions(converted: Converted) -> int:
    """Run a network on noise, to learn its size and to see that it works."""
    noise = np.random.default_rng(0).normal(0, 0.05, (1, converted.grid.window_samples))
    outputs = RUNTIMES[converted.file_type](converted.network, 1)(noise.astype(np.float32))
    if not np.isfinite(outputs).all():
        raise ValueError("it gives NaN or infinite values")
    return int(outputs.shape[-1])


def _parse(source: str) -> tuple[str, _Kind, Path | None]:
    """An encoder's name, its kind, and its file if that is given."""
    name, colon, file = source.strip().partition(":")
    if (kind := _kind(name := name.lower())) is None:
        raise SettingError(f"no encoder is named {source!r}; choose from {CHOICES}")
    if not file and (colon or not kind.fetch):
        raise SettingError(f"give the encoder as {name}:FILE, where FILE is {kind.expected}")
    path = storage.as_path(file).expanduser() if file else None
    if path and not path.is_file():
        raise EncoderError(f"{path}: no such file; the {name} encoder needs {kind.expected}")
    return name, kind, path


def check_encoder(source: str) -> None:
    """Raise as `load_encoder` does for an unknown name or a missing file, but load nothing."""
    _parse(source)


def load_encoder(source: str, threads: int = 1) -> Embedder:
    """Load an encoder by its name and file, such as `yamnet` or `birdnet:model.tflite`.

    Without a file, its weights are downloaded on first use. Raises `SettingError` for a name that
    is not known, and `EncoderError` for a download that fails or a file that cannot be used.
    """
    name, kind, path = _parse(source)
    if path is None:
        assert kind.fetch
        path = kind.fetch()
    with storage.fetched(path) as local:
        try:
            converted = kind.convert(local)
            dimensions = _dimensions(converted)
        except Exception as error:  # Each format's library has its own types for a bad file.
            cause = str(error).partition("\n")[0]
            raise EncoderError(f"{path}: cannot be used as {kind.expected}: {cause}") from None
        stored = checksum(converted.network)
        # An ONNX file may keep its weights in other files.
        weights = stored if name == "onnx" else storage.file_digest(local)
    content_hash = storage.digest(weights, converted.grid, _CONVERSION_VERSION)
    label = f"onnx:{path.name}" if name == "onnx" else name
    encoder = Encoder(label, content_hash, converted.grid, dimensions, converted.file_type, stored)
    return Embedder(encoder, converted.network, threads)
