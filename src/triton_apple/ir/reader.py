"""Reads MLIR's generic form, as both cores print it. An operation is one line, unless it has regions:

    %2 = "arith.cmpi"(%0, %1) <{predicate = 2 : i64}> : (i32, i32) -> i1 loc("mask"("add.py":9:11))

The text may have been edited by hand, so each operation's operands are checked against what it says of them.
"""

import re
from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

from triton_apple.ir.nodes import DESCRIPTOR, POINTER, Block, Op, Type, Value
from triton_apple.ir.operations import CONTROL_FLOW
from triton_apple.shader import Unsupported

# Each string is first replaced by its number, as in "7". So the other patterns never meet a user's text.
STRING = r'"[^"\n]*"'  # a quote inside a string is printed as \22
HEAD = re.compile(
    r"""(?: (?P<results> %[^"]* ) \ =\ )?
        (?P<name> "\d+" ) \( (?P<operands> [^)]* ) \)
        (?: \[ (?P<successors> [^\]]* ) \] )?
        (?P<rest> .* )""",
    re.VERBOSE,
)
TAIL = re.compile(
    r"""(?P<attributes> .* ) :\ \( (?P<operands> [^()]* ) \)
        \ ->\ \(? (?P<results> [^()]*? ) \)?
        (?: \ loc\( (?P<location> .* ) \) )?""",
    re.VERBOSE,
)
ATTRIBUTE = re.compile(
    r"""(?P<key> [\w.]+ ) \ =\ (?:
          @? (?P<string> "\d+" )
        | @ (?P<symbol> [\w.$-]+ )
        | array<i\d+ :? (?P<array> [^>]* ) >
        | (?: dense< )? (?P<number> true | false | -?\d[\w.+-]* )
        | \[ (?P<dictionaries> [^\]]* ) \]
    )""",
    re.VERBOSE,
)
ARGUMENT = re.compile(r"(?P<name>%[^\s:]+): (?P<type>.+?)(?: loc\((?P<location>[^%]*)\))?(?=, %|\):)")
ALIAS = re.compile(r"^(#loc\d*) = loc\((.*)\)$", re.MULTILINE)
ADDRESS_SPACE = re.compile(r'(!tt\.ptr<\w+), "?\w+"?>')  # of a `tl.const` pointer, which is like any other here
PLACE = re.compile(r'(?P<file>"\d+"):(?P<line>\d+)|(?P<name>"\d+")|(?P<alias>#loc\d*)')


class _Place(NamedTuple):
    location: str
    names: tuple[str, ...]  # of the variables that the value was given to, the first one last


def read_functions(text: str) -> list[Op]:
    return _Reader(text).read().body.ops


class _Reader:
    def __init__(self, text: str) -> None:
        self.strings: dict[str, str] = {}
        self.text = ADDRESS_SPACE.sub(r"\1>", re.sub(STRING, self._numbered, text))
        self.aliases: dict[str, str] = dict(ALIAS.findall(self.text))
        self.place = cache(self._place)
        self.values: dict[str, Value] = {}
        self.labels: list[defaultdict[str, Block]] = []  # of each open region
        self.open: list[tuple[Op, str | None, Block]] = []  # with the names of its results, and the block it is in
        self.block = Block()

    def _numbered(self, string: re.Match[str]) -> str:
        number = f'"{len(self.strings)}"'
        self.strings[number] = _unescaped(string[0])
        return number

    def read(self) -> Op:
        top = self.block
        for number, line in enumerate(self.text.split("\n"), start=1):
            try:
                self._line(line.strip())
            except (ValueError, LookupError) as error:
                raise _malformed(f"line {number} of the TTIR cannot be read: {error}") from None
        if self.open or len(top.ops) != 1 or not top.ops[0].blocks:
            raise _malformed("the TTIR is not one whole module")
        return top.ops[0]

    def _line(self, line: str) -> None:
        if line.startswith("^"):
            self._label(line)
        elif line == "}, {":
            self.labels.pop()
            self._enter(self.open[-1][0])
        elif line.startswith("})"):
            self.labels.pop()
            op, names, self.block = self.open.pop()
            self._close(op, names, line.removeprefix("})"))
        elif line and not line.startswith(("#", "//")):
            self._operation(line)

    def _enter(self, op: Op) -> None:
        self.block = Block()
        op.blocks.append(self.block)
        self.labels.append(defaultdict(Block))

    def _label(self, line: str) -> None:
        if self.block.ops:  # otherwise it is the entry block's label
            self.block = self.labels[-1][re.split(r"[(:]", line, maxsplit=1)[0]]
        is_parameter = self.open[-1][0].name == "tt.func"
        for argument in ARGUMENT.finditer(line):
            # A loop's variable starts with the names of its initial value, and its own is added last.
            names = self.place(argument["location"] or "").names or ("",)
            value = Value(read_type(argument["type"]), name=names[-1] if is_parameter else names[0])
            self.values[argument["name"]] = value
            self.block.arguments.append(value)

    def _operation(self, line: str) -> None:
        head = _match(HEAD, line)
        op = Op(self.strings[head["name"]], [self._value(each) for each in _listed(head["operands"])])
        op.successors = [self.labels[-1][label] for label in _listed(head["successors"])]
        self.block.ops.append(op)
        if head["rest"].endswith("({"):
            op.attributes = self._attributes(head["rest"])
            self.open.append((op, head["results"], self.block))
            self._enter(op)
        else:
            self._close(op, head["results"], head["rest"])

    def _value(self, name: str) -> Value:
        if (value := self.values.get(name.removesuffix("#0"))) is None:
            raise ValueError(f"{name} is not defined")
        return value

    def _close(self, op: Op, names: str | None, text: str) -> None:
        tail = _match(TAIL, text)
        if [each.type for each in op.operands] != [read_type(each) for each in _listed(tail["operands"])]:
            raise ValueError(f"the operands of {op.name} do not have the types that it lists")
        if not op.definition.takes(len(op.operands)):
            raise ValueError(f"the operands of {op.name} are: {op.definition.operands or 'none'}")
        op.attributes = self._attributes(tail["attributes"]) | op.attributes
        op.location, variables = self.place(tail["location"] or "")
        types = [read_type(each) for each in _listed(tail["results"])]
        # A loop or a branch has one place for all its results, which therefore names only one of them.
        is_ambiguous = op.name in CONTROL_FLOW and len(types) > 1
        op.giving(*types, name=variables[-1] if variables and not is_ambiguous else "")
        self.values.update(zip(_result_names(names), op.results, strict=True))
        for block in op.blocks:
            if not block.ops:  # an `if` with no `else`
                block.ops.append(Op("scf.yield"))

    def _place(self, written: str) -> _Place:
        names: list[str] = []
        for part in PLACE.finditer(written):
            if part["file"]:
                return _Place(f"{self.strings[part['file']]}:{part['line']}", tuple(names))
            if part["alias"]:
                inner = self.place(self.aliases[part["alias"]])
                return _Place(inner.location, (*names, *inner.names))
            names.append(self.strings[part["name"]])
        return _Place("", tuple(names))

    def _attributes(self, text: str) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for match in ATTRIBUTE.finditer(text):
            key, number = match["key"], match["number"]
            if match["array"] is not None:
                found[key] = tuple(int(each) for each in match["array"].split(",") if each)
            elif match["dictionaries"] is not None:
                found[key] = [self._attributes(each) for each in re.findall(r"\{([^}]*)\}", match["dictionaries"])]
            elif number in ("true", "false"):
                # A constant of type i1 is a number like any other.
                found[key] = int(number == "true") if key == "value" else number == "true"
            elif number:
                found[key] = float(number) if "." in number else int(number, 0)
            else:
                found[key] = match["symbol"] or self.strings[match["string"]]
        return found


def _malformed(what: str) -> Unsupported:
    return Unsupported(what, "start from the .ttir that TRITON_KERNEL_DUMP=1 writes, and keep one operation to a line")


def _match(pattern: re.Pattern[str], text: str) -> re.Match[str]:
    if found := pattern.fullmatch(text):
        return found
    raise ValueError("it is not an operation in MLIR's generic form")


def _listed(text: str | None) -> list[str]:
    return text.split(", ") if text else []


def _result_names(names: str | None) -> list[str]:
    """`%4:2` defines two values, which are used as `%4#0` and `%4#1`."""
    groups = (group.partition(":") for group in _listed(names))
    return [f"{name}#{i}" if i else name for name, _, count in groups for i in range(int(count or 1))]


@cache
def read_type(written: str) -> Type:
    """As MLIR writes it, or as our printer does: `tensor<4x!tt.ptr<f32>>` or `4xptr<f32>`."""
    if tensor := re.fullmatch(r"tensor<(.+)>", written):
        return read_type(tensor[1])
    if shaped := re.fullmatch(r"((?:\d+x)+)(.+)", written):
        return read_type(shaped[2]).shaped([int(extent) for extent in shaped[1].split("x")[:-1]])
    if pointer := re.fullmatch(r"(?:!tt\.)?(ptr|tensordesc|descriptor)<(.+)>", written):
        return Type(POINTER if pointer[1] == "ptr" else DESCRIPTOR, target=read_type(pointer[2]))
    return Type(written)


def _unescaped(quoted: str) -> str:
    """MLIR doubles a backslash, and writes any other awkward byte as a backslash and two hexadecimal digits."""

    def byte(escape: re.Match[bytes]) -> bytes:
        return b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 16)])

    return re.sub(rb"\\(\\|[0-9A-Fa-f]{2})", byte, quoted[1:-1].encode()).decode(errors="replace")
