"""absl flags made from settings dataclasses, and read back into them."""

import dataclasses
import types
import typing
from typing import Any

from absl import flags

from sed_tf.errors import SedError
from sed_tf.settings import Settings, T

_PARSERS: dict[type, Any] = {
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    bool: flags.DEFINE_boolean,
}


def _kind(field: dataclasses.Field) -> Any:
    """The field's type, without `| None`."""
    optional = isinstance(field.type, types.UnionType)
    return typing.get_args(field.type)[0] if optional else field.type


def define(*groups: type[Settings], show_defaults: bool = True) -> None:
    """Define a flag for each field. Hide the defaults where a preset supplies them."""
    for group in groups:
        for field in dataclasses.fields(group):
            text = field.metadata["help"]
            if field.metadata["choices"]:
                text += f" One of: {', '.join(field.metadata['choices'])}."
            default = field.default if show_defaults else None
            if isinstance(default, tuple):
                default = [str(item) for item in default] or None
            _PARSERS.get(_kind(field), flags.DEFINE_list)(field.name, default, text)


def read(base: T) -> T:
    """`base`, changed by the flags that were given."""
    changes: dict[str, Any] = {}
    for field in dataclasses.fields(base):
        flag = flags.FLAGS[field.name]
        if flag.present and typing.get_origin(_kind(field)) is tuple:
            item = typing.get_args(_kind(field))[0]
            try:
                changes[field.name] = tuple(item(text) for text in flag.value or ())
            except ValueError:
                raise SedError(
                    f"--{field.name} takes {item.__name__} values separated by commas"
                ) from None
        elif flag.present:
            changes[field.name] = flag.value
    return base.replace(**changes)


def required(flag: flags.FlagHolder) -> Any:
    """The value of a flag that the command cannot do without."""
    if not flag.value:
        raise SedError(f"--{flag.name} is missing: {flags.FLAGS[flag.name].help}")
    return flag.value


def define_runner() -> None:
    flags.DEFINE_string("runner", None, "An Apache Beam runner. Add its options as --name=value.")


def split_beam(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The command's own arguments, and Beam's."""
    if not flags.FLAGS.runner:
        return arguments, []
    beam = [f"--runner={flags.FLAGS.runner}", *(a for a in arguments if a.startswith("--"))]
    return [argument for argument in arguments if not argument.startswith("--")], beam


def no_arguments(arguments: list[str]) -> None:
    """Refuse words that are not flags."""
    if arguments:
        raise SedError(f"unexpected argument {arguments[0]!r}; write flags as --name=value")
