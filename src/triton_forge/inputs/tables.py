"""Reads TOML into frozen dataclasses, through pydantic, and says where a file does not fit."""

import dataclasses
import difflib
import functools
import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args

from pydantic import TypeAdapter, ValidationError
from pydantic_core import CoreSchema, ErrorDetails, core_schema

from triton_forge.steps.errors import ForgeError
from triton_forge.steps.files import read_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_BYTES = 1 << 20
WANTED = {
    "int_type": "a whole number",
    "greater_than_equal": "a whole number",
    "bool_type": "true or false",
    "string_type": "text in quotes",
    "tuple_type": "a list",
}

T = TypeVar("T")
_adapter: Any = functools.cache(TypeAdapter)


@dataclasses.dataclass(frozen=True)
class Form:
    """What a string must look like. Such strings reach file names and recipes, so each form is narrow."""

    pattern: str
    description: str
    lower: bool = False

    def check(self, value: object) -> str:
        if not isinstance(value, str):
            raise ValueError(f"{self.description}, in quotes,")
        text = value.strip().lower() if self.lower else value.strip()
        if not re.fullmatch(self.pattern, text, re.ASCII):
            raise ValueError(self.description)
        return text

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self.check)


class _NoKey:
    """Marks a field that the program works out. A file may not have it, and `decode` leaves it None."""

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        nothing = core_schema.custom_error_schema(core_schema.none_schema(), "unexpected_keyword_argument")
        return core_schema.with_default_schema(nothing, default=None)


_NO_KEY = _NoKey()
Derived = Annotated[T, _NO_KEY]
REQUIRED = {"validate_default": True}  # for a key that a file must have, though its field has a default
Sha256 = Annotated[str, Form("[0-9a-f]{64}", "64 hexadecimal digits", lower=True)]
Word = Annotated[str, Form(r"\w[\w.+!-]{0,199}", "letters, digits and . _ + -")]


def read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, MAX_BYTES))
    except RecursionError:
        raise ForgeError(f"{path} is nested too deeply", "restore it from version control") from None
    except ValueError as error:
        raise ForgeError(f"{path} is not valid TOML: {error}", "correct that line") from None


def format_of(table: Mapping[str, Any]) -> object:
    return next((value for key, value in table.items() if key.lower() == "format"), None)


def check_format(table: Mapping[str, Any], supported: int, origin: str) -> None:
    """Runs before `decode`, so that a newer file is called newer rather than mistyped."""
    found = format_of(table)
    if isinstance(found, int) and found != supported:
        raise ForgeError(
            f"{origin} has format {found!r}, and this triton-forge reads format {supported}",
            "use the triton-forge that wrote the file, or a later one",
        )


def key_of(field: "dataclasses.Field[Any]") -> str:
    return str(field.metadata.get("alias", field.name))


def encode(value: Any) -> Any:
    """The inverse of `decode`, for any mix of records and tables: plain data, as JSON or TOML holds it."""
    if dataclasses.is_dataclass(value):
        keys = (each for each in dataclasses.fields(value) if _NO_KEY not in get_args(each.type))
        return {key_of(each): encode(getattr(value, each.name)) for each in keys}
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    return [encode(item) for item in value] if isinstance(value, tuple) else value


def decode(kind: type[T], table: object, origin: str) -> T:
    try:
        # As JSON, for which strict mode takes a table for a record and a list for a tuple, and converts nothing else.
        text = json.dumps(in_lower_case(table, origin), default=str)
        return cast(T, _adapter(kind).validate_json(text, strict=True, extra="forbid"))
    except RecursionError:
        raise ForgeError(f"{origin} is nested too deeply", "restore it from version control") from None
    except ValidationError as error:
        raise _explained(error.errors(), origin) from None


def in_lower_case(value: Any, origin: str) -> Any:
    if not isinstance(value, Mapping):
        return [in_lower_case(item, origin) for item in value] if isinstance(value, list) else value
    table = {key.lower(): in_lower_case(item, origin) for key, item in value.items()}
    if len(table) != len(value):
        raise ForgeError(f"{origin}: one of {', '.join(value)} appears twice, in different letter case", "remove one")
    return table


def _explained(errors: list[ErrorDetails], origin: str) -> ForgeError:
    missing = [_place(error) for error in errors if error["type"] == "missing" or error["input"] == ""]
    if unknown := [_place(error) for error in errors if error["type"] == "unexpected_keyword_argument"]:
        near = difflib.get_close_matches(unknown[0], missing, n=1)
        fix = f"did you mean {near[0]}?" if near else "correct its spelling, or remove it"
        return ForgeError(f"{origin}: unknown key {unknown[0]}", fix)
    if missing:
        return ForgeError(f"{origin}: {missing[0]} is missing", "add it, or restore the file from version control")
    first = errors[0]
    wanted = first["ctx"]["error"] if first["type"] == "value_error" else WANTED.get(first["type"], "a table")
    return ForgeError(f"{origin}: {_place(first) or 'the value'} is {first['input']!r:.100}", f"write {wanted} there")


def _place(error: ErrorDetails) -> str:
    return ".".join(map(str, error["loc"])).replace(".[key]", ", a key,")
