"""A user's Keras callbacks, in a run that is one endless epoch to `fit`."""

from collections.abc import Mapping, Sequence

import keras

from sed_tf.training.learner import Learner


class UserCallbacks:
    """Shows the callbacks one network as their model, and each validation as an epoch's end."""

    def __init__(self, callbacks: Sequence[keras.callbacks.Callback], learner: Learner) -> None:
        self._learner, self._epoch = learner, 0
        self.given = bool(callbacks)
        learner.network.stop_training = False
        if self.given:
            learner.network.optimizer = learner.network_optimizer
        self._list = keras.callbacks.CallbackList(
            callbacks, model=learner.network, verbose=0, epochs=None, steps=None
        )

    @property
    def want_to_stop(self) -> bool:
        return bool(self._learner.network.stop_training)

    def begin_training(self) -> None:
        self._list.on_train_begin()
        self._list.on_epoch_begin(self._epoch)

    def begin_batch(self, batch: int) -> None:
        self._list.on_train_batch_begin(batch)

    def end_batch(self, batch: int) -> None:
        self._list.on_train_batch_end(batch, {"loss": float(self._learner.mean_cost.result())})

    def end_epoch(self, scores: Mapping[str, float], last: bool) -> None:
        self._list.on_epoch_end(self._epoch, dict(scores))
        self._epoch += 1
        if last or self.want_to_stop:
            self._list.on_train_end(dict(scores))
        else:
            self._list.on_epoch_begin(self._epoch)
