"""WAV files with the metadata that field recorders write."""

import io
import struct

import numpy as np
import soundfile


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)


def write_wav(path, wave, rate, guano=None, comment=None):
    """`comment` goes before the samples, as on an AudioMoth, and the `guano` lines after them."""
    file = io.BytesIO()
    soundfile.write(file, wave, rate, "PCM_16", format="WAV")
    fmt, data = file.getvalue()[12:36], file.getvalue()[36:]
    if comment:
        fmt += chunk(b"LIST", b"INFO" + chunk(b"ICMT", comment.encode().ljust(384, b"\0")))
    if guano:
        data += chunk(b"guan", f"GUANO|Version: 1.0\n{guano}\n".encode())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(chunk(b"RIFF", b"WAVE" + fmt + data))
    return path


def write_silence(path, seconds, **metadata):
    """A small file of any length."""
    return write_wav(path, np.zeros(round(seconds * 100)), 100, **metadata)
