"""libtriton.ir, under the names that the native core gives it."""

from ..native_only import Placeholder
from .attributes import make_attr
from .building import Builder as builder
from .enums import *  # noqa: F403
from .files import parse_mlir_module
from .locations import Location as location
from .modules import Function as function
from .modules import Module as module
from .nodes import Block as block
from .nodes import Operation as operation
from .nodes import Region as region
from .nodes import Value as value
from .scales import deduce_scale_factor
from .types import Type as type

block_argument = value
pass_manager = Placeholder("A backend that runs MLIR passes, such as triton-msl,")


class context:
    """MLIR keeps types and dialects in a context. Ours need none."""


def load_dialects(context: context) -> None:
    pass


__all__ = [
    "block",
    "builder",
    "deduce_scale_factor",
    "function",
    "location",
    "make_attr",
    "module",
    "operation",
    "parse_mlir_module",
    "region",
    "type",
]
