"""The optimiser of one network."""

import keras

from sed_tf.models.recipe import Training


def built_in(settings: Training, network: keras.Model) -> keras.Optimizer:
    """RMSprop or AdamW, without weight decay on biases and other vectors."""
    rate, decay = settings.learning_rate, settings.weight_decay or None
    if settings.optimizer == "adamw":
        optimizer = keras.optimizers.Adam(rate, weight_decay=decay)
    else:
        # Keras adds epsilon under the root, where its usual 1e-7 swamps these small gradients.
        optimizer = keras.optimizers.RMSprop(
            rate, settings.rho, settings.momentum, epsilon=1e-12, weight_decay=decay
        )
    optimizer.exclude_from_weight_decay([v for v in network.trainable_weights if v.ndim == 1])
    return optimizer


def fresh_copy(optimizer: keras.Optimizer) -> keras.Optimizer:
    """A user's optimiser without its state. One instance can serve only one network."""
    copy = type(optimizer).from_config(optimizer.get_config())
    if names := getattr(optimizer, "_exclude_from_weight_decay_pattern", None):
        copy.exclude_from_weight_decay(var_names=[names.pattern])  # Its config leaves this out.
    return copy
