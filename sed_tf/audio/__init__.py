"""Finding and decoding recordings, and turning their samples into log-mels."""

from sed_tf.audio.channels import ChannelOptions, Track, channel_names, file_name, tracks
from sed_tf.audio.finding import SUFFIXES, find_audio
from sed_tf.audio.info import (
    BLOCK_SAMPLES,
    MAX_CHANNELS,
    MAX_SAMPLE_RATE,
    MIN_SAMPLE_RATE,
    AudioInfo,
    check_shape,
)
from sed_tf.audio.measures import Counter, SampleHash, peak
from sed_tf.audio.mixing import Mixer, Samples, check_channel, to_mono
from sed_tf.audio.reading import load, log_warnings, probe, read_blocks
from sed_tf.audio.sources import Source, as_source, name_of

__all__ = [
    "AudioInfo",
    "BLOCK_SAMPLES",
    "ChannelOptions",
    "Counter",
    "SampleHash",
    "MAX_CHANNELS",
    "MAX_SAMPLE_RATE",
    "MIN_SAMPLE_RATE",
    "Mixer",
    "SUFFIXES",
    "Samples",
    "Source",
    "Track",
    "as_source",
    "channel_names",
    "check_channel",
    "check_shape",
    "file_name",
    "find_audio",
    "load",
    "log_warnings",
    "name_of",
    "peak",
    "probe",
    "read_blocks",
    "to_mono",
    "tracks",
]
