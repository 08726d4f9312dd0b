"""Settings are frozen dataclasses. A field's flag, help and stored form follow from `setting`.

A field's annotation is checked when the settings are made. It may be `bool`, `int`, `float`, `str`,
`tuple[X, ...]`, `Mapping[str, X]`, or a union of those and `None`.

Messages name a setting as `name=value`, which the command line shows as `--name=value`.
"""

import dataclasses
import functools
import math
import numbers
import os
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from sed_tf.errors import SettingError

_TYPE_NAMES = {bool: "True or False", int: "a whole number", float: "a number", str: "text"}


def setting(
    default: Any,
    help: str,
    *,
    low: float | None = None,
    high: float | None = None,
    choices: Sequence[str] = (),
    commas: bool = True,
) -> Any:
    """Declare a field of a `Settings` class.

    Args:
        default: The value when none is given.
        help: The flag's help text.
        low, high: Inclusive bounds. They apply to each item of a tuple or value of a mapping.
        choices: The allowed values, if there are few.
        commas: Whether a tuple's flag separates items by commas. It may be repeated in any case.
    """
    metadata = {"help": help, "low": low, "high": high, "choices": choices, "commas": commas}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, hash=False, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Settings:
    """Checks each field against its declaration, and raises `SettingError` if it does not fit."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if not field.metadata:
                continue
            value = _checked_type(field.name, getattr(self, field.name), field_types(field))
            object.__setattr__(self, field.name, value)
            items = tuple(value.values()) if isinstance(value, dict) else value
            for item in items if isinstance(items, tuple) else (items,):
                if item is not None:
                    _check_range(field.name, item, field.metadata)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        names = [field.name for field in dataclasses.fields(self)]
        if unknown := changes.keys() - set(names):
            raise SettingError(
                f"no setting is named {min(unknown)}; choose from {', '.join(names)}"
            )
        return dataclasses.replace(self, **changes)


@functools.cache
def field_types(field: dataclasses.Field[Any]) -> tuple[Any, ...]:
    """The types that a field accepts. The first decides how its flag is read."""
    union = typing.get_origin(field.type) in (types.UnionType, typing.Union)
    return typing.get_args(field.type) if union else (field.type,)


def as_text(value: object) -> str:
    """A setting's value as its flag would give it."""
    if isinstance(value, Mapping):
        return ",".join(f"{key}={item}" for key, item in value.items())
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def refuse_unused(settings: Settings, reason: str) -> None:
    """Raise an error that names the first setting which is not at its default."""
    defaults = type(settings)()
    for field in dataclasses.fields(settings):
        if (value := getattr(settings, field.name)) != getattr(defaults, field.name):
            raise SettingError(f"{field.name}={as_text(value)} {reason}; drop it")


def _checked_type(name: str, value: Any, kinds: tuple[Any, ...]) -> Any:
    for kind in kinds:
        try:
            return _convert(name, value, kind)
        except TypeError:
            continue
    wanted = " or ".join(_describe(kind) for kind in kinds)
    raise SettingError(f"{name}={value!r} has the wrong type; give {wanted}")


def _convert(name: str, value: Any, kind: Any) -> Any:
    """`value` as a plain `kind`. Raises TypeError if that could change its meaning."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    is_bool = isinstance(value, bool | np.bool_)
    is_number = isinstance(value, numbers.Real) and not is_bool and not math.isnan(value)
    if origin is tuple and isinstance(value, tuple | list | range | np.ndarray):
        return tuple(_convert(name, item, arguments[0]) for item in value)
    if origin in (Mapping, dict):
        pairs = value if isinstance(value, Mapping) else _read_pairs(name, value, arguments[1])
        return {
            _convert(name, key, str): _convert(name, item, arguments[1])
            for key, item in pairs.items()
        }
    if kind is bool and is_bool or kind is float and is_number:
        return kind(value)
    if kind is int and is_number and float(value).is_integer():
        return int(value)
    if kind is str and isinstance(value, str | os.PathLike):
        return str(value)
    if origin is None and kind not in _TYPE_NAMES and isinstance(value, kind):
        return value
    raise TypeError


def _read_pairs(name: str, given: Any, kind: Any) -> dict[str, Any]:
    """A mapping from `"a=1,b=2"` or `("a=1", "b=2")`."""
    entries = given.split(",") if isinstance(given, str) else given
    pairs: dict[str, Any] = {}
    for entry in filter(None, _convert(name, entries, tuple[str, ...])):
        key, equals, text = (part.strip() for part in entry.rpartition("="))
        try:
            item = kind(text)
        except ValueError:
            equals = ""
        if not equals:
            raise SettingError(f"{name}={entry}: write each as NAME=VALUE, with {_describe(kind)}")
        if pairs.setdefault(key, item) != item:
            raise SettingError(f"{name}={entry}: {key} already has a value; give it only one")
    return pairs


def _describe(kind: Any) -> str:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is tuple:
        return f"a list in which each item is {_describe(arguments[0])}"
    if origin in (Mapping, dict):
        return f"a mapping from each name to {_describe(arguments[1])}"
    return "None" if kind is types.NoneType else _TYPE_NAMES.get(kind, f"a {kind.__name__}")


def _check_range(name: str, value: Any, rules: Mapping[str, Any]) -> None:
    if rules["choices"] and value not in rules["choices"]:
        raise SettingError(f"{name}={value} is unknown; choose from {', '.join(rules['choices'])}")
    if rules["low"] is not None and value < rules["low"]:
        raise SettingError(f"{name}={value} is too low; give at least {rules['low']}")
    if rules["high"] is not None and value > rules["high"]:
        raise SettingError(f"{name}={value} is too high; give at most {rules['high']}")
