"""For each module of release 0.1, where each of its names is now."""

CHANGED = "_v0_1.changed"


def _in(module: str, same: str = "", **renamed: str) -> dict[str, tuple[str, str]]:
    return {old: (module, new) for old, new in ({name: name for name in same.split()} | renamed).items()}


MODULES = {
    "ttir": _in("lowering", "load_kernel") | _in(CHANGED, "generic_text"),
    "ttir.branches": _in("passes.structurize", "FLAG", structure="structurize"),
    "ttir.builder": _in("ir.builder", "Builder") | _in("ir.enums", "INTEGER_TESTS ATOMIC_KINDS RELAXED atomic_number"),
    "ttir.descriptors": _in("passes.descriptors", "PADS_WITH_NAN REDUCE_KINDS replace_with_pointers"),
    "ttir.expansions": _in("passes.decompose", "E2M1 RULES") | _in(CHANGED, "expand"),
    "ttir.inlining": _in("passes.inline", "TRITONS_OWN") | _in(CHANGED, "inlined_kernel"),
    "ttir.ir": (
        _in("ir.nodes", "POINTER DESCRIPTOR Type Value Block Op has_effect")
        | _in("ir.control_flow", Merge="CarriedValue", merges="carried_values", deciders="control_operands")
        | _in("ir.operations", "ATOMICS WRITES ACCESSES VIEWS TERMINATORS", CONTROL="CONTROL_FLOW")
        | _in(CHANGED, "REPORTS")
    ),
    "ttir.pruning": _in("ir.dependencies", "Node Needs dependencies reachable") | _in(CHANGED, "prune"),
    "ttir.reader": _in("ir.reader", "STRING HEAD TAIL ATTRIBUTE ARGUMENT ALIAS ADDRESS_SPACE PLACE read_functions"),
    "ttir.simplifying": _in("passes.cse", "NEUTRAL SAME_IF_SAME_TYPE") | _in(CHANGED, "simplify"),
    "codegen": _in("lowering", "generate"),
    "codegen.arithmetic": (
        _in("emit.arithmetic", "SIGNS constant")
        | _in("ir.enums", "TOWARD_ZERO")
        | _in("ir.operations", "ELEMENTWISE")
        | _in(CHANGED, "TEMPLATES ORDERED_TESTS FLOAT_TESTS OTHERS expression")
    ),
    "codegen.barriers": _in("emit.barriers", "THREADGROUP_BARRIER FULL_BARRIER EVERYTHING BREAK State lines"),
    "codegen.buffers": _in(CHANGED, "Buffers"),
    "codegen.dots": _in("emit.dots", "dot") | _in("emit.staging", "GAP MOST_UNROLLED_SLICES"),
    "codegen.elements": _in("emit.elements", "Element ELEMENTS UNSIGNED msl bits_of from_bits literal Operand"),
    "codegen.emitter": _in("emit.emitter", "Variable") | _in(CHANGED, "Emitter RULES CONTROL_RULES has_rule"),
    "codegen.exchange": _in(
        "emit.exchange", "PIECE_BYTES MOST_UNROLLED_PIECES fetch convert from_partner gather histogram"
    ),
    "codegen.layout": (
        _in("analysis.layout", "LANE_BITS THREAD source_bits blocked in_order matrix")
        | _in(CHANGED, "Layout")
        | _in("analysis.bits", "BitMap log2 axis_bits moved_bits joined surviving inverse")
    ),
    "codegen.library": _in("emit.library", "CALL") | _in(CHANGED, "preamble"),
    "codegen.math_library": _in("emit.math_library", "Function FUNCTIONS ALIASES find function_for"),
    "codegen.memory": _in("emit.memory", "RELAXED NATIVE_ATOMICS UPDATES FLOAT_UPDATES") | _in(CHANGED, "Memory"),
    "codegen.placement": (
        _in("analysis.placement", "thread_count commutative_combiner")
        | _in("analysis.layout", "FRAGMENT")
        | _in("analysis.matrices", "MOST_MATRIX_EDGES")
        | _in("analysis.placement", MOST_SLOTS="MOST_REGISTERS")
        | _in(CHANGED, "COMMUTATIVE Hold Leaning mask_of Placement")
    ),
    "codegen.reductions": _in("emit.reductions", "Combine ACROSS_LANES reduce scan"),
    "codegen.refusals": _in("analysis.legality", "NO_RULE Reason") | _in(CHANGED, "LOCK NO_LOCK check"),
    "codegen.reports": _in(CHANGED, "Reports"),
    "codegen.source": (
        _in("emit.source", "SCRATCH UNROLL MOST_UNROLLED Access Nest Statement Tile", SLOT="REGISTER")
        | _in(CHANGED, "Source at")
    ),
    "codegen.strides": (
        _in("analysis.axis_info", "RUN VECTOR_BYTES", Strides="AxisAnalysis") | _in(CHANGED, "Along Pattern")
    ),
}
