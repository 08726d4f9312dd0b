"""A command's own set of absl flags, made by hand or from settings dataclasses."""

import dataclasses
import difflib
import os
import re
import textwrap
import typing
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from absl import flags

from sed_tf.errors import SettingError
from sed_tf.settings import Settings, as_text, field_types

S = TypeVar("S", bound=Settings)
T = TypeVar("T")
_PARSERS: dict[Any, Any] = {
    int: flags.IntegerParser,
    float: flags.FloatParser,
    str: flags.ArgumentParser,
    bool: flags.BooleanParser,
}


class _Flag(flags.Flag[Any]):
    """Keeps the value of each occurrence. absl alone keeps the last."""

    def __init__(self, parser: Any, name: str, default: Any, help: str) -> None:
        boolean = isinstance(parser, flags.BooleanParser)
        super().__init__(parser, flags.ArgumentSerializer(), name, default, help, boolean=boolean)
        self.occurrences: list[Any] = []

    def parse(self, argument: Any) -> None:
        try:
            super().parse(argument if self.name.endswith("separator") else _from_home(argument))
        except flags.IllegalFlagValueError:
            wanted = "true or false" if self.boolean else _wanted(self.parser)
            raise SettingError(f"--{self.name}={argument} will not do; give {wanted}") from None
        self.occurrences.append(self.value)


class _ListParser(flags.ArgumentParser[Any]):
    """Reads a list of `kind`, from items between commas or else from one item."""

    def __init__(self, kind: type, commas: bool) -> None:
        self._kind, self._commas = kind, commas
        items = {int: "integers", float: "numbers"}.get(kind, "items")
        self.syntactic_help = f"{items} with commas between"

    def parse(self, argument: Any) -> list[Any]:
        if not isinstance(argument, str):
            return list(argument)
        items = flags.ListParser().parse(argument) if self._commas else [argument]
        return [self._kind(item) for item in items]


class Flags:
    """One command's flags. Each command has its own, so that several load in one process.

    A repeated flag gives all its values if it takes a list, and is refused otherwise. A flag
    overrides the same flag in a `--flagfile`.
    """

    def __init__(self) -> None:
        self._values = flags.FlagValues()

    def _add(self, parser: Any, name: str, default: Any, help: str) -> flags.FlagHolder[Any]:
        return flags.DEFINE_flag(_Flag(parser, name, default, help), self._values)

    def string(self, name: str, default: str | None, help: str) -> flags.FlagHolder[Any]:
        return self._add(flags.ArgumentParser(), name, default, help)

    def boolean(self, name: str, default: bool | None, help: str) -> flags.FlagHolder[Any]:
        return self._add(flags.BooleanParser(), name, default, help)

    def integer(
        self, name: str, default: int | None, help: str, low: int | None = None
    ) -> flags.FlagHolder[Any]:
        return self._add(flags.IntegerParser(low), name, default, help)

    def number(
        self, name: str, default: float | None, help: str, low: float | None = None
    ) -> flags.FlagHolder[Any]:
        return self._add(flags.FloatParser(low), name, default, help)

    def enum(
        self, name: str, default: str | None, choices: Sequence[str], help: str
    ) -> flags.FlagHolder[Any]:
        return self._add(flags.EnumParser(choices), name, default, help + _one_of(choices))

    def repeated(
        self, name: str, help: str, kind: type = str, commas: bool = False
    ) -> flags.FlagHolder[Any]:
        """A flag whose value is the list of all that it is given, or an empty list."""
        return self._add(_ListParser(kind, commas), name, [], help)

    def define(self, *groups: type[Settings], show_defaults: bool = True) -> None:
        """Define a flag for each field. Hide the defaults where a preset supplies them."""
        for field in (field for group in groups for field in dataclasses.fields(group)):
            kind = field_types(field)[0]
            if typing.get_origin(kind) is tuple:
                parser = _ListParser(typing.get_args(kind)[0], field.metadata["commas"])
            elif typing.get_origin(kind) in (Mapping, dict):
                parser = _ListParser(str, commas=True)
            else:
                parser = _PARSERS[kind]()
            shown = show_defaults and field.default is not dataclasses.MISSING
            help = field.metadata["help"] + _one_of(field.metadata["choices"])
            self._add(parser, field.name, field.default if shown else None, help)

    def model(self) -> flags.FlagHolder[Any]:
        return self.string("model", None, "The folder that sed-tf train wrote.")

    def features(self) -> flags.FlagHolder[Any]:
        return self.string("features", None, "The folder that sed-tf features wrote.")

    def define_runner(self) -> None:
        self.string("runner", None, "An Apache Beam runner. Add its options as --name=value.")

    def given(self, name: str) -> bool:
        """Whether the user gave a flag, even at its default value."""
        return bool(self._values[name].present)

    def value(self, name: str) -> Any:
        return self._values[name].value

    def changes(self, *groups: type[Settings]) -> dict[str, Any]:
        """The values, by name, of those of the groups' flags that were given."""
        names = [field.name for group in groups for field in dataclasses.fields(group)]
        return {name: self.value(name) for name in names if self.given(name)}

    def read(self, base: S) -> S:
        """`base`, changed by the flags that were given."""
        return base.replace(**self.changes(type(base)))

    def required(self, flag: flags.FlagHolder[T]) -> T:
        """The value of a flag that the command cannot do without."""
        if not flag.value:
            raise SettingError(f"--{flag.name} is missing: {self._values[flag.name].help}")
        return flag.value

    def split_beam(self, arguments: list[str]) -> tuple[list[str], list[str]]:
        """The command's own arguments, and Beam's."""
        if not (runner := self.value("runner")):
            return arguments, []
        beam = [f"--runner={runner}", *(a for a in arguments if a.startswith("--"))]
        return [argument for argument in arguments if not argument.startswith("--")], beam

    def parse(self, arguments: Sequence[str]) -> list[str]:
        """Set the flags from a command line, and return the arguments that are not flags."""
        self._values.unparse_flags()
        # What comes with a runner may be Beam's own options.
        on_beam = "runner" in self._values and any(a.startswith("--runner") for a in arguments)
        try:
            given, rest = self._collect(arguments, on_beam, ())
        except flags.UnrecognizedFlagError as error:
            known = (f"--{name}" for name in self._values)
            raise SettingError(no_such("flag", f"--{error.flagname}", known)) from None
        except flags.Error as error:
            raise SettingError(f"{' '.join(str(error).split())}; see --help") from None
        for name, values in given.items():
            if isinstance(values[0], list):
                self._values[name].value = [item for value in values for item in value]
            elif any(value != value for value in values):
                raise SettingError(f"--{name}=nan is not a number; give one")
            elif others := [value for value in values if value != values[0]]:
                raise SettingError(
                    f"--{name} is given as both {values[0]} and {others[0]}; give only one"
                )
            else:
                self._values[name].value = values[0]
        return list(map(_from_home, rest))

    def _collect(
        self, arguments: Sequence[str], on_beam: bool, open_files: tuple[Path, ...]
    ) -> tuple[dict[str, list[Any]], list[str]]:
        """Each flag's values in `arguments` or else in their flag files, and the other words."""
        own, rest, words = list[str](), list[str](), iter(arguments)
        from_files: dict[str, list[Any]] = {}
        for word in words:
            name, equals, value = word.partition("=")
            if word == "--":
                own += [word, *words]
            elif name in ("--flagfile", "-flagfile"):
                path = Path(value if equals else next(words, "")).expanduser().resolve()
                if path in open_files:
                    raise SettingError(f"{path}: includes itself; remove that --flagfile line")
                found, more = self._collect(_flag_file(path), on_beam, (*open_files, path))
                rest += more
                for name, values in found.items():
                    from_files.setdefault(name, []).extend(values)
            else:
                own.append(word)
        defined = [typing.cast(_Flag, self._values[name]) for name in self._values]
        for flag in defined:
            flag.occurrences = []
        rest += self._values(["", *own], known_only=on_beam)[1:]
        return from_files | {f.name: f.occurrences for f in defined if f.occurrences}, rest

    def help(self) -> str:
        """Each flag with its help text and default."""
        lines = []
        for flag in (self._values[name] for name in self._values):
            default = tuple(flag.default) if isinstance(flag.default, list) else flag.default
            text = flag.help + (f" Default: {as_text(default)}." if default else "")
            # A switch that is off by default needs no way to turn it off.
            both = f", --no{flag.name}" if flag.boolean and default is not False else ""
            lines += [f"  --{flag.name}{both}", textwrap.indent(textwrap.fill(text, 90), " " * 6)]
        return "\n".join([*lines, "  --flagfile", "      A file of flags, one a line."])

    def with_dashes(self, message: str) -> str:
        """A library's message, with each `name=value` that is a flag written `--name=value`."""
        return re.sub(
            r"(?<![^\s(])\w+(?==)",
            lambda name: f"--{name[0]}" if name[0] in self._values else name[0],
            message,
        )


def no_such(kind: str, given: str, known: Iterable[str]) -> str:
    """The message for a mistyped command or flag, with the nearest that exists."""
    nearest = difflib.get_close_matches(given, list(known), 1, 0.75)
    advice = f"did you mean {nearest[0]}?" if nearest else "see --help"
    return f"no {kind} is named {given}; {advice}"


def _from_home(word: str) -> str:
    """Shells leave the `~` of `--out=~/x` as it is, which would make a folder of that name."""
    return os.path.expanduser(word) if word.partition("/")[0] == "~" else word  # noqa: PTH111


def _wanted(parser: Any) -> str:
    if isinstance(parser, flags.EnumParser):
        return f"one of {', '.join(parser.enum_values)}"
    return re.sub("^number", "a number", parser.syntactic_help)


def _one_of(choices: Sequence[str]) -> str:
    return f" One of: {', '.join(choices)}." if choices else ""


def _flag_file(path: Path) -> list[str]:
    """The lines of a flag file, without blank ones and comments."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise SettingError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    return [line for line in map(str.strip, lines) if line and not line.startswith(("#", "//"))]


def no_arguments(arguments: list[str]) -> None:
    """Refuse words that are not flags."""
    if arguments:
        raise SettingError(f"unexpected argument {arguments[0]!r}; write flags as --name=value")
