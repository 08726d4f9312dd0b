"""Reading the log-mel and label TFRecords with tf ops."""

import tensorflow as tf

from sed_tf.datasets.frame_labels import ACTIVE, UNKNOWN

_BYTES = tf.io.FixedLenFeature([], tf.string)
_RECORDS_AT_A_TIME = 16


def read_log_mels(paths: tf.Tensor, frames: tf.Tensor, bands: int) -> tf.Tensor:
    """The log-mels [frames, bands] of some shards, end to end.

    They fill one array a few records at a time, so that a pool is in memory only once.
    """

    def fill(state: tuple[tf.Tensor, tf.Tensor], records: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        log_mels, first = state
        chunks = tf.io.parse_example(records, {"log_mel": _BYTES})["log_mel"]
        rows = tf.reshape(tf.io.decode_raw(tf.strings.reduce_join(chunks), tf.float32), [-1, bands])
        stop = first + tf.shape(rows)[0]
        return tf.raw_ops.InplaceUpdate(x=log_mels, i=tf.range(first, stop), v=rows), stop

    records = tf.data.TFRecordDataset(paths, buffer_size=1 << 18).batch(_RECORDS_AT_A_TIME)
    empty = tf.raw_ops.Empty(shape=[frames, bands], dtype=tf.float32)
    log_mels, filled = records.reduce((empty, 0), fill)
    return log_mels[:filled]


def read_codes(label_records: tf.Tensor, classes: int) -> tf.Tensor:
    """The uint8 codes [frames, classes] of some shards, end to end, from their label records."""
    parsed = tf.io.parse_example(
        label_records, dict.fromkeys(("frames", "positions", "steps"), _BYTES)
    )

    def joined(name: str, dtype: tf.DType) -> tf.Tensor:
        return tf.io.decode_raw(tf.strings.reduce_join(parsed[name]), dtype)

    sizes = tf.cast(joined("frames", tf.int32), tf.int64) * classes
    starts = tf.repeat(tf.cumsum(sizes, exclusive=True), tf.strings.length(parsed["steps"]))
    positions = starts + tf.cast(joined("positions", tf.int32), tf.int64)
    # Each shard's steps end at zero in the row after its last. Sums wrap around at 256.
    size = tf.reduce_sum(sizes) + classes
    steps = tf.scatter_nd(positions[:, None], joined("steps", tf.uint8), [size])
    return tf.cumsum(tf.reshape(steps, [-1, classes]))[:-1]


def read_pool(
    paths: tf.Tensor, label_records: tf.Tensor, bands: int, classes: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Log-mels [frames, bands] and codes [frames, classes], given `Features.label_records`."""
    codes = read_codes(label_records, classes)
    return read_log_mels(paths, tf.shape(codes)[0], bands), codes


def with_absences(codes: tf.Tensor, absence_records: tf.Tensor, inherited: int) -> tf.Tensor:
    """Codes with two more sets of columns, each with one for every inherited class.

    In a batch, the first set has weight where the class is absent from every part of a mix. The
    second has weight everywhere, and is active where the class is absent from any part.
    """
    absent = read_codes(absence_records, inherited)  # 1 where absent, and otherwise 0.
    in_all, in_any = (1 - absent) * UNKNOWN, absent * ACTIVE
    return tf.concat([codes, in_all, in_any], axis=1)


def targets_and_weights(codes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Codes as float32 probabilities and weights of the same shape. Both are 0 where unknown."""
    values = tf.cast(codes, tf.float32)
    weights = tf.cast(values <= ACTIVE, tf.float32)
    return weights * values / ACTIVE, weights
