"""Finding and decoding recordings, and turning their samples into log-mels."""

from sed_tf.audio.reading import (
    BLOCK_SAMPLES,
    MAX_CHANNELS,
    MAX_SAMPLE_RATE,
    MIN_SAMPLE_RATE,
    SUFFIXES,
    AudioInfo,
    Counter,
    Fingerprint,
    check_shape,
    find_audio,
    load,
    note_truncated,
    peak,
    probe,
    read_blocks,
    to_mono,
)

__all__ = [
    "AudioInfo",
    "BLOCK_SAMPLES",
    "Counter",
    "Fingerprint",
    "MAX_CHANNELS",
    "MAX_SAMPLE_RATE",
    "MIN_SAMPLE_RATE",
    "SUFFIXES",
    "check_shape",
    "find_audio",
    "load",
    "note_truncated",
    "peak",
    "probe",
    "read_blocks",
    "to_mono",
]
