"""Settings in a request's query, named and checked as the commands' flags are."""

import dataclasses
import re
from collections.abc import Iterable
from typing import Any, TypeVar

import pydantic
from fastapi.datastructures import QueryParams

from sed_tf.errors import SedError, SettingError
from sed_tf.settings import Settings, field_types

S = TypeVar("S", bound=Settings)
_PARSERS = {kind: pydantic.TypeAdapter(kind) for kind in (bool, int, float, str)}


def _parser(field: dataclasses.Field[Any]) -> pydantic.TypeAdapter[Any]:
    return _PARSERS.get(field_types(field)[0], _PARSERS[str])


class Query:
    """The parameters of one route: the fields of some settings classes, and `others`."""

    def __init__(self, *groups: type[Settings], others: Iterable[str] = ()) -> None:
        self._fields = {f.name: f for group in groups for f in dataclasses.fields(group)}
        self._others = set(others)

    def openapi(self) -> list[dict[str, Any]]:
        """The parameters, as OpenAPI describes them."""
        return [
            {"name": name, "in": "query", "description": field.metadata["help"]}
            | {"schema": _parser(field).json_schema()}
            for name, field in self._fields.items()
        ]

    def read(self, given: QueryParams, group: type[S]) -> S:
        """One of the settings classes. Raises SettingError for any name that the route lacks."""
        if unknown := given.keys() - self._fields.keys() - self._others:
            names = ", ".join(self._fields)
            raise SettingError(f"no parameter is named {min(unknown)!r}; choose from {names}")
        values = {}
        for field in (field for field in dataclasses.fields(group) if field.name in given):
            text, *repeats = dict.fromkeys(given.getlist(field.name))
            if repeats:
                raise SettingError(f"{field.name} is both {text} and {repeats[0]}; give only one")
            try:
                values[field.name] = _parser(field).validate_python(text)
            except pydantic.ValidationError as error:
                raise SettingError(f"{field.name}={text}: {error.errors()[0]['msg']}") from None
        return group(**values)

    def message(self, error: SedError) -> str:
        """An error's text, with each flag that is also a parameter written as one."""
        return re.sub(
            r"--(\w+)",
            lambda flag: f"?{flag[1]}=" if flag[1] in self._fields else flag[0],
            str(error),
        )
