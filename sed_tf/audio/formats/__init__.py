"""What each kind of file really holds. Headers mislead, and decoders believe them."""

import contextlib

import soundfile

from sed_tf.audio.decoders import sndfile
from sed_tf.audio.formats import chunks, flac, mpeg, ogg, signatures
from sed_tf.audio.info import Part, unreadable
from sed_tf.audio.sources import ByteView, name_of


def find_parts(file: ByteView) -> list[Part]:
    """The streams in a file, in order, each with its true length. The content decides the kind."""
    if not file.size:
        raise unreadable(name_of(file.source), "the file is empty")
    kind, start = signatures.identify(file)
    parts: list[Part] = []
    with contextlib.suppress(soundfile.SoundFileError):
        if kind == "sndfile":
            parts = [sndfile.describe(file)]
        elif module := {"chunks": chunks, "flac": flac, "mpeg": mpeg, "ogg": ogg}.get(kind or ""):
            parts = module.find_parts(file, start)
    if parts:
        return parts
    from sed_tf.audio.decoders import ffmpeg

    return [ffmpeg.describe(file)]
