"""The `tf.data` pipeline: pools of records, a module for each sampling scheme, augmentation."""
