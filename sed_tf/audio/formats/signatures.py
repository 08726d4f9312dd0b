"""Telling a file's kind from its first bytes."""

import re
from typing import NamedTuple

from sed_tf.audio.formats import mpeg, tags
from sed_tf.audio.sources import ByteView

_SIGNATURES = {
    "chunks": rb"(RIF[FX]|RF64|BW64)....WAVE|FORM....AIF[FC]",
    "flac": rb"fLaC",
    "ogg": rb"OggS\0",
    "sndfile": rb"\.snd\0|caff\0|riff\x2e\x91|NIST_1A",
    "ffmpeg": (
        rb"wvpk|MAC [^ -~]|TTA1|#!AMR|FLV\x01|RIFF....AVI |\x1a\x45\xdf\xa3|\x30\x26\xb2\x75"
        rb"|....ftyp(?!hei|hev|mif1|msf1|avi[fs]|crx )"  # MP4, but not photographs.
        rb"|\xff[\xf0\xf1\xf8\xf9]|\x0b\x77"  # Bare AAC and AC-3.
        rb"|\0\0\x01\xba|(?=.*\xff)((\x47.{187}){5}|(....\x47.{187}){5})"  # MPEG video.
    ),
}
_PATTERNS = {kind: re.compile(pattern, re.DOTALL) for kind, pattern in _SIGNATURES.items()}


class Signature(NamedTuple):
    """`kind` is None for a file that does not look like audio. Its stream begins at `start`."""

    kind: str | None
    start: int


def identify(file: ByteView) -> Signature:
    """Which reader suits a file, whatever its name."""
    start = 0
    while size := tags.size_at(file, start):
        start += size
    opening = file.at(start, 1024)
    for kind, pattern in _PATTERNS.items():
        if pattern.match(opening):
            return Signature(kind, start)
    # Some taggers leave padding outside the tag.
    is_mpeg = start > 0 or mpeg.starts_stream(file, start)
    return Signature("mpeg" if is_mpeg else None, start)
