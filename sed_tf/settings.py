"""Settings are frozen dataclasses. A field's flag, help and stored form follow from `setting`."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from sed_tf.errors import SedError

T = TypeVar("T", bound="Settings")


def setting(
    default: Any,
    help: str,
    *,
    low: float | None = None,
    high: float | None = None,
    choices: Sequence[str] = (),
) -> Any:
    """Declare a field. Bounds are inclusive, and apply to each item of a tuple."""
    metadata = {"help": help, "low": low, "high": high, "choices": choices}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Settings:
    """Checks each field against its declaration."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, list):
                value = tuple(value)
                object.__setattr__(self, field.name, value)
            for item in value if isinstance(value, tuple) else (value,):
                if item is not None and field.metadata:
                    _check(field.name, item, field.metadata)

    def replace(self: T, **changes: Any) -> T:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)


def _check(name: str, value: Any, rules: Mapping[str, Any]) -> None:
    if rules["choices"] and value not in rules["choices"]:
        raise SedError(f"--{name}={value} is unknown; choose from {', '.join(rules['choices'])}")
    if rules["low"] is not None and not value >= rules["low"]:
        raise SedError(f"--{name}={value} is too low; give at least {rules['low']}")
    if rules["high"] is not None and not value <= rules["high"]:
        raise SedError(f"--{name}={value} is too high; give at most {rules['high']}")
