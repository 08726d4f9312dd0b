"""Settings in a request's query, named and checked as the commands' flags are."""

import dataclasses
import re
from collections.abc import Iterable
from typing import Any, TypeVar

import pydantic
from fastapi.datastructures import QueryParams

from sed_tf.errors import SedError, SettingError
from sed_tf.inference.detector import Detector
from sed_tf.models.decoding import Overrides
from sed_tf.server.options import BandOptions
from sed_tf.server.reloading import Version
from sed_tf.settings import Settings, field_types

S = TypeVar("S", bound=Settings)
_PARSERS = {kind: pydantic.TypeAdapter(kind) for kind in (bool, int, float, str)}


def _parser(field: dataclasses.Field[Any]) -> pydantic.TypeAdapter[Any]:
    return _PARSERS.get(field_types(field)[0], _PARSERS[str])


class Query:
    """A route's parameters: those that set up a detector, the fields of `groups`, and `others`."""

    def __init__(self, *groups: type[Settings], others: Iterable[str] = ()) -> None:
        groups = (*groups, BandOptions, Overrides)
        self._fields = {f.name: f for group in groups for f in dataclasses.fields(group)}
        self._others = set(others)

    def openapi(self) -> list[dict[str, Any]]:
        """The parameters, as OpenAPI describes them."""
        return [
            {"name": name, "in": "query", "description": field.metadata["help"]}
            | {"schema": _parser(field).json_schema()}
            for name, field in self._fields.items()
        ]

    def read(self, given: QueryParams, base: S) -> S:
        """`base`, changed by a query. Raises SettingError for any name that the route lacks."""
        if unknown := given.keys() - self._fields.keys() - self._others:
            names = ", ".join(self._fields)
            raise SettingError(f"no parameter is named {min(unknown)!r}; choose from {names}")
        values = {}
        for field in (field for field in dataclasses.fields(base) if field.name in given):
            text, *repeats = dict.fromkeys(given.getlist(field.name))
            if repeats:
                raise SettingError(f"{field.name} is both {text} and {repeats[0]}; give only one")
            try:
                values[field.name] = _parser(field).validate_python(text)
            except pydantic.ValidationError as error:
                raise SettingError(f"{field.name}={text}: {error.errors()[0]['msg']}") from None
        return base.replace(**values) if values else base

    def detector(self, given: QueryParams, version: Version) -> Detector:
        """A model's detector, as a query sets it up."""
        bands = self.read(given, BandOptions(version.allow_low_rate))
        return version.for_request(self.read(given, Overrides()), bands.allow_low_rate)

    def message(self, error: SedError) -> str:
        """An error's text, with each flag that is also a parameter written as one."""

        def as_parameter(flag: re.Match[str]) -> str:
            field = self._fields.get(flag[1])
            return f"?{field.name}={'true' if field.type is bool else '...'}" if field else flag[0]

        return re.sub(r"--(\w+)(?![\w=])", as_parameter, str(error))
