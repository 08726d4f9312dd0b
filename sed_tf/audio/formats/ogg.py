"""Ogg: the links of a chain, and gaps in their time. libsndfile would pass over both."""

import contextlib
import dataclasses
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import soundfile

from sed_tf.audio.decoders import sndfile
from sed_tf.audio.info import CUT_SHORT, Part
from sed_tf.audio.sources import ByteView

_CONTINUED, _FIRST_PAGE, _LAST_PAGE = 1, 2, 4  # Flags in a page's header (RFC 3533).
_SEARCH_BYTES = 1 << 16
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
# Samples at 48 kHz in a frame of each Opus configuration (RFC 6716, section 3.1).
_OPUS_FRAME_SAMPLES = (480, 960, 1920, 2880) * 3 + (480, 960) * 2 + (120, 240, 480, 960) * 4


class _Page(NamedTuple):
    start: int
    end: int
    flags: int
    granule: int  # The samples up to the end of its last whole packet, or -1 if it ends none.
    packets: int
    opening: bytes  # The first bytes of its body.


def _checksum_holds(page: bytes) -> bool:
    """Ogg's CRC is zlib's with the bits in the other order, and without its inversions."""
    blanked = (page[:22] + bytes(4) + page[26:]).translate(_REVERSED_BITS)
    checksum = zlib.crc32(blanked, 0xFFFFFFFF) ^ 0xFFFFFFFF
    return checksum.to_bytes(4).translate(_REVERSED_BITS) == page[22:26]


def _pages(file: ByteView, position: int) -> Iterator[_Page]:
    """The pages that are whole and undamaged."""
    while len(head := file.at(position, 27 + 255)) >= 27:
        lengths = head[27 : 27 + head[26]]
        page = file.at(position, 27 + head[26] + sum(lengths))
        if head[:5] == b"OggS\0" and _checksum_holds(page):
            granule = int.from_bytes(head[6:14], "little", signed=True)
            packets, body = len(lengths) - lengths.count(255), page[27 + head[26] :]
            yield _Page(position, position + len(page), head[5], granule, packets, body[:32])
            position += len(page)
        else:
            found = file.at(position + 1, _SEARCH_BYTES + 4).find(b"OggS\0")
            position += 1 + (found if found >= 0 else _SEARCH_BYTES)


def _opus_packet_samples(page: _Page) -> int:
    """The samples in the packet that starts a page, or 0 if none does."""
    if len(page.opening) < 2 or page.flags & _CONTINUED:
        return 0
    contents, count = page.opening[:2]
    return (1, 2, 2, count & 63)[contents & 3] * _OPUS_FRAME_SAMPLES[contents >> 3]


@dataclasses.dataclass
class _Link:
    """One file's worth of pages."""

    first: _Page
    last: _Page
    granule: int = 0
    packet_samples: int = 0  # The most that a packet is known to hold.
    damaged: bool = False
    has_gap: bool = False

    def add(self, page: _Page) -> None:
        self.damaged |= page.start != self.last.end
        if self.first.opening.startswith(b"\x01vorbis") and len(self.first.opening) > 28:
            self.packet_samples = 1 << (self.first.opening[28] >> 4) >> 1
        elif self.first.opening.startswith(b"OpusHead") and page.granule > 0:
            self.packet_samples = max(self.packet_samples, _opus_packet_samples(page))
        if page.granule > 0:
            step = page.granule - self.granule if self.granule else 0
            self.has_gap |= step > page.packets * self.packet_samples
            self.granule = page.granule
        self.last = page

    def describe(self, file: ByteView) -> Part:
        view, part = file.view([range(self.first.start, self.last.end)]), None
        if not (self.damaged or self.has_gap):
            with contextlib.suppress(soundfile.SoundFileError):
                part = sndfile.describe(view)
        if not part:  # Also Ogg FLAC, Speex and video.
            from sed_tf.audio.decoders import ffmpeg

            part = ffmpeg.describe(view)
        if self.damaged:
            part = part.warn("is damaged in the middle")
        return part if self.last.flags & _LAST_PAGE else part.warn(CUT_SHORT)


def find_parts(file: ByteView, start: int) -> list[Part]:
    """A part for each link. Empty if the file holds no whole page."""
    links: list[_Link] = []
    for page in _pages(file, start):
        if not links or page.flags & _FIRST_PAGE and not links[-1].last.flags & _FIRST_PAGE:
            links.append(_Link(page, page))
        else:
            links[-1].add(page)
    # The last link may have been cut before its sound began.
    return [link.describe(file) for link in [link for link in links if link.granule] or links]
