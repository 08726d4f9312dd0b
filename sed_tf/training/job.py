"""Everything that a user asks of a training run, apart from its data and its folder."""

import dataclasses
from pathlib import Path
from typing import Any

from sed_tf import storage
from sed_tf.datasets.features import Features
from sed_tf.errors import DataError, SettingError
from sed_tf.models import presets
from sed_tf.models.effects import check_effects
from sed_tf.models.model import Model
from sed_tf.models.recipe import Recipe
from sed_tf.training.custom import Custom


@dataclasses.dataclass(frozen=True)
class Job:
    """A recipe, the model to fine-tune if there is one, and the user's own parts."""

    recipe: Recipe
    parent: Model | None = None
    custom: Custom = Custom()

    @classmethod
    def create(
        cls,
        preset: str | Recipe | None = None,
        init_from: str | Path | Model | None = None,
        **settings: Any,
    ) -> "Job":
        """A job from the arguments of `train`. Raises `SettingError` for any that is of no use."""
        parent = Model.load(init_from) if init_from else None
        custom = Custom.take_from(settings)
        if preset is None:
            preset = _inherited_recipe(parent) if parent else "default"
        base = preset if isinstance(preset, Recipe) else presets.preset(preset)
        recipe = dataclasses.replace(base, custom=custom.names)
        if parent:
            own_network = parent.recipe.custom.get("network")
            if custom.network and not own_network:
                raise SettingError(
                    f"network={custom.names['network']} can have no effect in fine-tuning, "
                    "which keeps the parent's network; leave it out"
                )
            inherited = {"network": own_network} if own_network else {}
            # Settings of the parent's network that are given are refused below, by name.
            recipe = dataclasses.replace(
                recipe, network=parent.recipe.network, custom=inherited | custom.names
            )
        recipe = recipe.replace(**settings)
        check_effects(recipe, settings, fine_tuning=parent is not None)
        return cls(recipe, parent, custom)

    def with_settings(self, **changes: Any) -> "Job":
        """The same job with some of its recipe's settings changed, such as the seed."""
        return dataclasses.replace(self, recipe=self.recipe.replace(**changes))

    @property
    def identity(self) -> str:
        """Changes whenever the job would train another model from the same data."""
        parent = self.parent and self.parent.checksums
        return storage.digest(dataclasses.asdict(self.recipe), parent, self.custom.identity)

    def inherited(self, features: Features) -> list[str]:
        """The parent's classes of which the features hold no example."""
        parents = self.parent.classes if self.parent else []
        return [name for name in parents if name not in features.classes]

    def check_features(self, features: Features) -> None:
        """Raise `DataError` unless the features come from a front end that suits the job."""
        if self.parent:
            self.parent.check_features(features)
        held, needed = features.front_end.preset, self.recipe.front_end
        if held != needed:
            raise DataError(
                f"{features.folder}: holds {held} features, but the {self.recipe.name} preset "
                f"needs {needed} ones; extract with --preset={needed}, "
                f"or train with --preset={held}"
            )


def _inherited_recipe(parent: Model) -> Recipe:
    """The parent's preset, with the windows that its network learned on."""
    base = presets.PRESETS.get(parent.recipe.name, Recipe())
    own = parent.recipe
    return dataclasses.replace(base, network=own.network, windows=own.windows, custom=own.custom)
