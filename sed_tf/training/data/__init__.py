"""The `tf.data` pipeline: sampling and augmentation."""
