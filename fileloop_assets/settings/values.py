"""The kinds of value that settings take, each with its check."""

import codecs
import re
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from fileloop_assets.names import column_name

T = TypeVar("T")

_TYPES = ("boolean", "bigint", "double", "date", "time", "timestamp", "timestamptz", "text")
_TYPE_SYNONYMS = {
    "bool": "boolean",
    "datetime": "timestamp",
    "float": "double",
    "int": "bigint",
    "integer": "bigint",
    "string": "text",
    "varchar": "text",
}
_MOST_DIGITS = 38


class Section(BaseModel):
    """A group of settings."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )


class _OrOne:
    """Tells the JSON Schema that a list may be written as its only item."""

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        many = handler(schema)
        return {"anyOf": [many, many["items"]]}


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return pattern


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f'"{name}" is not an encoding; try utf-8, gbk, cp1252 or utf-16') from None


def _separator(text: str) -> str:
    mark = "\t" if text.lower() in ("tab", r"\t") else text
    if len(mark) != 1 or mark in '"\r\n':
        raise ValueError('must be one character, such as ";", or the word tab')
    return mark


def _column_type(text: str) -> str:
    name = "".join(text.lower().split())
    name = _TYPE_SYNONYMS.get(name, name)
    if name in _TYPES:
        return name
    if exact := re.fullmatch(r"(?:decimal|numeric)\((\d+),(\d+)\)", name):
        digits, scale = int(exact[1]), int(exact[2])
        if not (0 < digits <= _MOST_DIGITS and scale <= digits):
            raise ValueError(f"decimal(P,S) needs P from 1 to {_MOST_DIGITS} and S at most P")
        return f"decimal({digits},{scale})"
    raise ValueError(f'"{text}" is not a type; use {", ".join(_TYPES)} or "decimal(18,2)"')


def _name(text: str) -> str:
    if not (name := column_name(text)):
        raise ValueError("a column name cannot be blank")
    return name


Many = Annotated[tuple[T, ...], BeforeValidator(_listed), _OrOne()]
Name = Annotated[str, AfterValidator(_name)]
Regex = Annotated[str, AfterValidator(_regex)]
Encoding = Annotated[str, AfterValidator(_encoding)]
Separator = Annotated[str, AfterValidator(_separator)]
TypeName = Annotated[str, AfterValidator(_column_type)]
