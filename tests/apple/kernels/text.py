"""Reads the notation that triton_apple.ir.printer writes, so that a test can give a pass its input as text."""

import ast
import re
import textwrap
from collections import defaultdict
from unittest import mock

from triton_apple import lowering
from triton_apple.ir import printer, reader
from triton_apple.ir.nodes import Block, Op, Value

FUNCTION = re.compile(r"tt\.func(?: @(\w+))? ?(.*?) ?\{")
OPERATION = re.compile(r"(?:(%.*?) = )?([\w.]+) ?([%^][^{:]*?)? ?(?:\{(.+)\})? ?(?:: (.+?))?( \{)?")


def functions(text):
    """The first is the kernel. An operation's location is its line, and 16 divides an argument that ends in `!`."""
    found, stack = [], []
    for number, line in enumerate(map(str.strip, text.strip().splitlines()), start=1):
        if function := FUNCTION.fullmatch(line):
            values, labels = {}, defaultdict(Block)
            block = Block(_arguments(function[2].replace("!", ""), values))
            divisibility = [16 if each.endswith("!") else 1 for each in _listed(function[2])]
            attributes = {"sym_name": function[1] or "kernel", "sym_visibility": "private" if found else "public"}
            attributes |= {"arg_attrs": [{"tt.divisibility": each} for each in divisibility]}
            found.append(Op("tt.func", [], attributes | {"divisibility": divisibility}, blocks=[block]))
            stack = [(found[-1], None)]
        elif label := re.fullmatch(r"(\^\d*)\((.*)\)", line):
            block = block if label[1] == "^" else labels[label[1]]
            block.arguments = _arguments(label[2], values)
        elif line == "} {":
            stack[-1][0].blocks.append(block := Block())
        elif line == "}":
            _, block = stack.pop()
        elif line:
            results, name, operands, attributes, types, opens = OPERATION.fullmatch(line).groups()
            op = Op(
                name, [values[each] for each in _listed(operands) if each[0] == "%"], location=f"kernel.py:{number}"
            )
            op.successors = [labels[each] for each in _listed(operands) if each[0] == "^"]
            keywords = ast.parse(f"f({attributes or ''})", mode="eval").body.keywords
            op.attributes = {each.arg: ast.literal_eval(each.value) for each in keywords}
            op.results = [_value(*pair, values, op) for pair in zip(_listed(results), _listed(types), strict=True)]
            block.ops.append(op)
            if opens:
                stack.append((op, block))
                op.blocks.append(block := Block())
    return found


def kernel(text):
    return functions(text)[0]


def value(function, name):
    ops = [function, *function.body.walk()]
    values = [*(each for op in ops for each in op.results), *(v for op in ops for b in op.blocks for v in b.arguments)]
    return next(each for each in values if each.name == name)


def printed(function):
    return printer.print_function(function).replace("tt.func @kernel", "tt.func")


def assert_prints(function, expected):
    assert printed(function) == textwrap.dedent(expected).lstrip("\n")


def shader(text, **options):
    """Through the whole pipeline."""
    with mock.patch.object(reader, "read_functions", functions):
        return lowering.generate(text, **options)


def _listed(text):
    return text.split(", ") if text else []


def _arguments(text, values):
    return [_value(*each.split(": "), values) for each in _listed(text)]


def _value(name, written, values, op=None):
    values[name] = Value(reader.read_type(written), op, name[1:].partition(".")[0] if name[1].isalpha() else "")
    return values[name]
