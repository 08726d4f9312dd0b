"""ID3 and APE tags, which programs add before, after and between streams of any kind."""

from sed_tf.audio.sources import ByteView


def size_at(file: ByteView, position: int) -> int:
    """The bytes of the tag that starts here, or 0 if none does."""
    head = file.at(position, 32)
    if head[:3] == b"ID3" and len(head) >= 10 and 2 <= head[3] <= 4:
        size = sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1]))
        return size + (20 if head[5] & 0x10 else 10)
    if head[:8] == b"APETAGEX" and len(head) == 32:
        is_header = head[23] & 0x20
        return 32 + (int.from_bytes(head[12:16], "little") if is_header else 0)
    return 128 if head[:3] == b"TAG" else 0


def end_of_stream(file: ByteView) -> int:
    """Where the tags at the end of a file begin, or its size if it has none."""
    end = file.size
    if end > 128 and file.at(end - 128, 3) == b"TAG":
        end -= 128
    if end > 32 and (footer := file.at(end - 32, 32))[:8] == b"APETAGEX":
        end -= int.from_bytes(footer[12:16], "little") + (32 if footer[23] & 0x80 else 0)
    return max(end, 0)
