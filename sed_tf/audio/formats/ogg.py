"""Ogg: finding the links of a chain, of which libsndfile reads only the first."""

import contextlib
import dataclasses
from collections.abc import Iterator

import soundfile

from sed_tf.audio.decoders import sndfile
from sed_tf.audio.info import CUT_SHORT, Part
from sed_tf.audio.sources import ByteView

_FIRST_PAGE, _LAST_PAGE = 2, 4  # Flags in a page's header (RFC 3533).
_SEARCH_BYTES = 1 << 16


def _pages(file: ByteView, position: int) -> Iterator[tuple[range, int]]:
    """The whole pages, each with its flags."""
    while len(head := file.at(position, 27 + 255)) > 27:
        if head[:5] != b"OggS\0":
            found = file.at(position, _SEARCH_BYTES + 4).find(b"OggS\0")
            position += found if found > 0 else _SEARCH_BYTES
            continue
        end = position + 27 + head[26] + sum(head[27 : 27 + head[26]])
        if end > file.size or file.at(end, 4) not in (b"OggS", b""):
            # A page that was cut short may have the next link inside its stated length.
            if (found := file.at(position + 1, end - position).find(b"OggS\0")) >= 0:
                position += 1 + found
                continue
            if end > file.size:
                return
        yield range(position, end), head[5]
        position = end


@dataclasses.dataclass
class _Link:
    start: int
    end: int = 0
    last_flags: int = 0
    damaged: bool = False


def _describe(file: ByteView, link: _Link) -> Part:
    view = file.view([range(link.start, link.end)])
    if not link.damaged:
        with contextlib.suppress(soundfile.SoundFileError):
            return sndfile.describe(view)
    # Ogg FLAC, Speex, video, and damage, after which only timestamps give the time.
    from sed_tf.audio.decoders import ffmpeg

    part = ffmpeg.describe(view)
    return part.warn("is damaged in the middle") if link.damaged else part


def find_parts(file: ByteView, start: int) -> list[Part]:
    """A part for each link. Empty if the file holds no whole page."""
    links: list[_Link] = []
    for page, flags in _pages(file, start):
        if not links or flags & _FIRST_PAGE and not links[-1].last_flags & _FIRST_PAGE:
            links.append(_Link(page.start, page.start))
        link = links[-1]
        link.damaged |= page.start != link.end
        link.end, link.last_flags = page.stop, flags
    parts = [_describe(file, link) for link in links]
    return [
        part if link.last_flags & _LAST_PAGE else part.warn(CUT_SHORT)
        for link, part in zip(links, parts, strict=True)
    ]
