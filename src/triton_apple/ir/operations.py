"""The table of TTIR's operations. A row says all that the compiler knows of an operation by its name.

To add one that works element by element, add a row with its MSL. Any other needs a row, and then either a rule in
passes/decompose.py, or a layout rule in analysis/placement.py and a method in emit/emitter.py.
"""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

NEVER_FUSED = "never_fused"  # an attribute of ours, on a sum or a product whose own rounding the kernel asked for


class Effect(Enum):
    """What an operation does besides giving its results."""

    NONE = auto()
    READS = auto()  # memory
    WRITES = auto()
    ATOMIC = auto()  # reads and writes
    OTHER = auto()  # so it must be neither removed nor shared


class LayoutRule(Enum):
    """How the layouts of an operation's operands and results depend on each other. See analysis/placement.py."""

    ELEMENTWISE = auto()  # any layout, the same for all
    VIEW = auto()  # the result is the operand's registers, under other indices
    ACCESS = auto()  # the layout that coalesces the pointers
    DOT = auto()
    COMBINING = auto()  # applies a function of scalars, along an axis if it has one
    GATHER = auto()
    HISTOGRAM = auto()
    AS_GIVEN = auto()  # takes each operand in whichever layout it has
    CONTROL_FLOW = auto()
    TERMINATOR = auto()  # left to the operation whose block it ends


@dataclass(frozen=True)
class Definition:
    # The operands' names. "mask?" may be left out, and "values*" stands for all that remain.
    operands: str
    effect: Effect = Effect.NONE
    layout: LayoutRule | None = None  # None if a pass must replace the operation
    emitter: str = ""  # the name of a method of emit.emitter.Emitter, after "emit_"
    # For one element, in the notation of emit.elements.Operand. emit/arithmetic.py writes those that have none.
    msl: str = ""
    float64: str = ""  # the same, if it takes or gives a float64. emit/float64.py refuses most that have none
    commutes: bool = False

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name.rstrip("?*"): position for position, name in enumerate(self.operands.split())}

    def takes(self, count: int) -> bool:
        """Whether that is a possible number of operands."""
        names = self.operands.split()
        required = sum(name[-1] not in "?*" for name in names)
        return required <= count and (count <= len(names) or self.operands.endswith("*"))


def _elementwise(operands: str, msl: str = "", float64: str = "", commutes: bool = False) -> Definition:
    return Definition(operands, Effect.NONE, LayoutRule.ELEMENTWISE, "elementwise", msl, float64, commutes)


def _unary(msl: str = "", float64: str = "") -> Definition:
    return _elementwise("source", msl, float64)


def _binary(msl: str = "", float64: str = "") -> Definition:
    return _elementwise("left right", msl, float64)


def _commutative(msl: str, float64: str = "") -> Definition:
    return _elementwise("left right", msl, float64, commutes=True)


def _source(emitter: str) -> Definition:
    return Definition("", Effect.NONE, LayoutRule.ELEMENTWISE, emitter)


_VIEW = Definition("source", Effect.NONE, LayoutRule.VIEW, "view")
_TERMINATOR = Definition("values*", Effect.NONE, LayoutRule.TERMINATOR)

OPERATIONS = {
    # Values that come from nothing.
    "arith.constant": _source("constant"),
    "ub.poison": _source("constant"),
    "tt.get_program_id": _source("program_id"),
    "tt.get_num_programs": _source("num_programs"),
    "tt.make_range": _source("range"),
    # Integers wrap, so they are added as unsigned. No input may be undefined, as masked elements are computed too.
    "arith.addi": _commutative("{0:u} + {1:u}"),
    "arith.subi": _binary("{0:u} - {1:u}"),
    "arith.muli": _commutative("{0:u} * {1:u}"),
    "arith.divsi": _binary(),
    "arith.divui": _binary(),
    "arith.remsi": _binary(),
    "arith.remui": _binary(),
    "arith.andi": _commutative("{0} & {1}"),
    "arith.ori": _commutative("{0} | {1}"),
    "arith.xori": _commutative("{0} ^ {1}"),
    "arith.shli": _binary("{1:u} < {0:bits} ? {0:u} << {1:u} : 0"),
    "arith.shrui": _binary("{1:u} < {0:bits} ? {0:u} >> {1:u} : 0"),
    "arith.shrsi": _binary("{0:s} >> ({1:u} < {0:bits} ? {1:u} : {0:bits} - 1)"),
    "arith.maxsi": _commutative("{0:s} > {1:s} ? {0} : {1}"),
    "arith.minsi": _commutative("{0:s} < {1:s} ? {0} : {1}"),
    "arith.maxui": _commutative("{0:u} > {1:u} ? {0} : {1}"),
    "arith.minui": _commutative("{0:u} < {1:u} ? {0} : {1}"),
    "arith.cmpi": _binary(),
    "math.absi": _unary("{0:s} < 0 ? 0 - {0:u} : {0:u}"),
    "tt.mulhiui": _binary("mulhi({0:u}, {1:u})"),
    # Floats.
    "arith.addf": _commutative("{0:f} + {1:f}", "tt_f64_add({0}, {1})"),
    "arith.subf": _binary("{0:f} - {1:f}", "tt_f64_subtract({0}, {1})"),
    "arith.mulf": _commutative("{0:f} * {1:f}", "tt_f64_multiply({0}, {1})"),
    "arith.divf": _binary("{0:f} / {1:f}", "tt_f64_divide({0}, {1})"),
    "arith.remf": _binary("precise::fmod({0:f}, {1:f})", "tt_f64_fmod({0}, {1})"),
    "arith.negf": _unary("-{0:f}", "tt_f64_negate({0})"),
    "arith.maxnumf": _commutative("fmax({0:f}, {1:f})", "tt_f64_fmax({0}, {1})"),
    "arith.minnumf": _commutative("fmin({0:f}, {1:f})", "tt_f64_fmin({0}, {1})"),
    "arith.maximumf": _commutative("tt_maximum({0:f}, {1:f})", "tt_f64_maximum({0}, {1})"),
    "arith.minimumf": _commutative("tt_minimum({0:f}, {1:f})", "tt_f64_minimum({0}, {1})"),
    "arith.cmpf": _binary(),
    "tt.approx_divf": _binary("{0:f} / {1:f}", "tt_f64_divide({0}, {1})"),
    "tt.precise_divf": _binary("precise::divide({0:f}, {1:f})", "tt_f64_divide({0}, {1})"),
    "tt.precise_sqrt": _unary("precise::sqrt({0:f})", "tt_f64_sqrt({0})"),
    "tt.clampf": _elementwise(
        "source low high", "fmin(fmax({0:f}, {1:f}), {2:f})", "tt_f64_fmin(tt_f64_fmax({0}, {1}), {2})"
    ),
    "math.absf": _unary("tt_abs({0:f})", "tt_f64_abs({0})"),
    "math.ceil": _unary("ceil({0:f})", "tt_f64_ceil({0})"),
    "math.floor": _unary("floor({0:f})", "tt_f64_floor({0})"),
    "math.fma": _elementwise("left right addend", "fma({0:f}, {1:f}, {2:f})"),
    "math.sqrt": _unary("tt_sqrt({0:f})", "tt_f64_sqrt({0})"),
    "math.rsqrt": _unary("tt_rsqrt({0:f})"),
    "math.exp": _unary("precise::exp({0:f})"),
    "math.exp2": _unary("precise::exp2({0:f})"),
    "math.log": _unary("precise::log({0:f})"),
    "math.log2": _unary("precise::log2({0:f})"),
    "math.sin": _unary("precise::sin({0:f})"),
    "math.cos": _unary("precise::cos({0:f})"),
    "math.tanh": _unary("tt_tanh({0:f})"),
    "math.erf": _unary("tt_erf({0:f})"),
    # Conversions. Every template's value is converted to the result's type, so these only say how to read the source.
    "arith.extsi": _unary("{0:s}"),
    "arith.extui": _unary("{0:u}"),
    "arith.trunci": _unary("{0}"),
    "arith.sitofp": _unary("(float){0:s}", "tt_f64_from_long({0:s})"),
    "arith.uitofp": _unary("(float){0:u}", "tt_f64_from_ulong({0:u})"),
    "arith.fptosi": _unary("{0:f}"),
    "arith.fptoui": _unary("{0:f}"),
    "arith.extf": _unary("{0:f}", "tt_f64_from_float({0:f})"),
    "arith.truncf": _unary("{0:f}"),
    "tt.fp_to_fp": _unary("{0:f}", "tt_f64_from_float({0:f})"),
    "tt.ptr_to_int": _unary("{0}"),
    "tt.int_to_ptr": _unary("{0}"),
    "arith.bitcast": _unary(),
    "tt.bitcast": _unary(),
    # The other operations on single elements.
    "arith.select": _elementwise("condition if_true if_false"),
    "tt.addptr": _elementwise("pointer offset"),
    "tt.extern_elementwise": _elementwise("arguments*"),
    # Shapes. After passes/decompose.py, a split gives one of its halves.
    "tt.splat": _VIEW,
    "tt.unsplat": _VIEW,
    "tt.expand_dims": _VIEW,
    "tt.broadcast": _VIEW,
    "tt.reshape": _VIEW,
    "tt.trans": _VIEW,
    "tt.split": _VIEW,
    # Memory. The mask of a compare-and-swap is ours: TTIR has none.
    "tt.load": Definition("pointer mask? other?", Effect.READS, LayoutRule.ACCESS, "load"),
    "tt.store": Definition("pointer value mask?", Effect.WRITES, LayoutRule.ACCESS, "store"),
    "tt.atomic_rmw": Definition("pointer value mask?", Effect.ATOMIC, LayoutRule.ACCESS, "atomic"),
    "tt.atomic_cas": Definition("pointer expected value mask?", Effect.ATOMIC, LayoutRule.ACCESS, "atomic"),
    "ttg.barrier": Definition("", Effect.OTHER, LayoutRule.AS_GIVEN, "barrier"),
    # Operations on whole tiles.
    "tt.dot": Definition("left right accumulator", Effect.NONE, LayoutRule.DOT, "dot"),
    "tt.reduce": Definition("values*", Effect.NONE, LayoutRule.COMBINING, "reduce"),
    "tt.scan": Definition("values*", Effect.NONE, LayoutRule.COMBINING, "scan"),
    "tt.map_elementwise": Definition("values*", Effect.NONE, LayoutRule.COMBINING, "map"),
    "tt.gather": Definition("source indices", Effect.NONE, LayoutRule.GATHER, "gather"),
    "tt.histogram": Definition("source mask?", Effect.NONE, LayoutRule.HISTOGRAM, "histogram"),
    # Messages to the host.
    "tt.print": Definition("values*", Effect.OTHER, LayoutRule.AS_GIVEN, "print"),
    "tt.assert": Definition("condition", Effect.OTHER, LayoutRule.AS_GIVEN, "assert"),
    # Loops and branches have the effects of what is in their blocks.
    "scf.for": Definition("lower upper step initial*", Effect.NONE, LayoutRule.CONTROL_FLOW, "for"),
    "scf.while": Definition("initial*", Effect.NONE, LayoutRule.CONTROL_FLOW, "while"),
    "scf.if": Definition("condition", Effect.NONE, LayoutRule.CONTROL_FLOW, "if"),
    "scf.condition": Definition("condition values*", Effect.NONE, LayoutRule.TERMINATOR),
    "scf.yield": _TERMINATOR,
    "tt.return": _TERMINATOR,
    "tt.reduce.return": _TERMINATOR,
    "tt.scan.return": _TERMINATOR,
    "tt.map_elementwise.return": _TERMINATOR,
    # Replaced by passes/structurize.py and passes/inline.py. The first leaves `forward`, which gives its operands.
    "cf.br": Definition("values*", Effect.OTHER),
    "cf.cond_br": Definition("condition values*", Effect.OTHER),
    "tt.call": Definition("arguments*", Effect.OTHER),
    "forward": Definition("values*"),
    # Replaced by passes/descriptors.py.
    "tt.make_tensor_descriptor": Definition("base shape_and_strides*"),
    "tt.descriptor_load": Definition("descriptor offsets*", Effect.OTHER),
    "tt.descriptor_store": Definition("descriptor value offsets*", Effect.OTHER),
    "tt.descriptor_reduce": Definition("descriptor value offsets*", Effect.OTHER),
    "tt.descriptor_gather": Definition("descriptor rows column", Effect.OTHER),
    "tt.descriptor_scatter": Definition("descriptor rows column value", Effect.OTHER),
    # Replaced by passes/decompose.py.
    "tt.join": Definition("left right"),
    "tt.cat": Definition("left right"),
    "tt.dot_scaled": Definition("left right accumulator scales*"),
    "tt.elementwise_inline_asm": Definition("arguments*"),
    "tt.atomic_load": Definition("pointer mask?", Effect.OTHER),
    "tt.atomic_store": Definition("pointer value mask?", Effect.OTHER),
    "tt.atomic_poll": Definition("pointer expected timeout?", Effect.OTHER),
    "llvm.intr.assume": Definition("condition", Effect.OTHER),
    "tt.grid_dependency_wait": Definition("", Effect.OTHER),
    "tt.grid_dependency_launch_dependents": Definition("", Effect.OTHER),
}
# An operation that has no row might do anything. So it survives every pass, and is then refused.
UNKNOWN = Definition("operands*", Effect.OTHER)


def _names(*wanted: Effect | LayoutRule) -> frozenset[str]:
    return frozenset(name for name, row in OPERATIONS.items() if row.effect in wanted or row.layout in wanted)


ATOMICS = _names(Effect.ATOMIC)
WRITES = _names(Effect.WRITES, Effect.ATOMIC)
ACCESSES = _names(Effect.READS, Effect.WRITES, Effect.ATOMIC)
VIEWS = _names(LayoutRule.VIEW)
CONTROL_FLOW = _names(LayoutRule.CONTROL_FLOW)
TERMINATORS = _names(LayoutRule.TERMINATOR)
ELEMENTWISE = frozenset(name for name, row in OPERATIONS.items() if row.emitter == "elementwise")
