"""Modules that come from a file. The core has no parser, so it holds their text for the backend to read."""

import re
from pathlib import Path

from ..native_only import NeedsNativeCore

FUNCTION = re.compile(
    r'"tt\.func"\(\) <\{.*function_type = \((?P<inputs>.*?)\) -> .*sym_name = "(?P<name>[^"]*)"(?P<rest>.*)'
)
INPUT = re.compile(r"!tt\.ptr<(?P<pointee>\w+)[^>]*>|!tt\.tensordesc<\S*>|\w+")


class TextModule:
    """Offers what Triton's compiler asks of a parsed module. Unlike one, it has not been verified."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._functions = {found["name"]: found for found in FUNCTION.finditer(text)}

    def get_entry_func_name(self) -> str:
        return next(name for name, found in self._functions.items() if '"private"' not in found["rest"])

    def get_function(self, name: str) -> re.Match[str]:
        return self._functions[name]

    def get_function_signature(self, function: re.Match[str]) -> list[str]:
        return [f"*{each['pointee']}" if each["pointee"] else each[0] for each in INPUT.finditer(function["inputs"])]

    def __str__(self) -> str:
        return self._text


def parse_mlir_module(path: str, context: object) -> TextModule:
    text = Path(path).read_text(encoding="utf-8")
    if not FUNCTION.search(text):
        raise NeedsNativeCore("Reading an IR file that is not in MLIR's generic form")
    return TextModule(text)
