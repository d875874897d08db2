"""The failures that are expected, by kind. A failure counts as one only if both its test and its error match."""

import re

PASSED = "passed"
SKIPPED = "skipped by the suite"
UNEXPECTED = "FAILED"

STALE = "fail on Triton's own CUDA backend too"
NVIDIAS_IR = "read NVIDIA's IR, or TTIR after NVIDIA's passes"
USUAL_FORM = "look for MLIR's usual form in TTIR, which the portable core does not print"
NVIDIAS_FEATURES = "use PTX, a cooperative grid or CUDA's memory"
FUNCTIONS = "need a float64 function or a Bessel function"
SUBNORMALS = "need a subnormal result"
OVERRUNS = "write past the end of a tensor, which the stand-in reports"
TOO_LARGE = "are too large for the stand-in"
ROUNDING = "miss a dot's tolerance in one element"

# The kind, a pattern for the test's name, and one for its error. `--device nvidia` shows what is stale.
EXPECTED = (
    (STALE, "test_randint", r"at: assert out_tri == out_ref"),
    (STALE, "test_flip", r"'<=' not supported between instances of 'int' and 'NoneType'"),
    (STALE, "test_index", r"__setitem__ is not supported in triton"),
    (STALE, "test_const", r"Return type mismatch"),
    (STALE, "test_int_annotation|test_specialization_after_host_tensordesc", r"at: assert .*%arg\d"),
    (STALE, "test_poison_return", r'at: assert "ub.poison" in'),
    (NVIDIAS_IR, ".*", r"Unknown key: '(ttgir|llir|ptx)'"),
    (NVIDIAS_IR, "test_unroll_attr", r"at: assert loop_unroll_factor <= 0"),
    (USUAL_FORM, "test_constexpr", r"at: assert re.search"),
    (NVIDIAS_FEATURES, "test_globaltimer|test_smid", r"this inline assembly is for another GPU"),
    (NVIDIAS_FEATURES, ".*", r"Refusal: launch_cooperative_grid"),
    (NVIDIAS_FEATURES, "test_pointer_arguments", r"is not a CUDA tensor"),
    (FUNCTIONS, ".*", r"Metal has no fp64, and this function|library function \w+\(f64"),
    (FUNCTIONS, "test_bessel", r"is not available on Metal"),
    (SUBNORMALS, r"test_typeconvert_upcast\[bfloat16-float32]", r"at: assert.torch.equal"),
    (OVERRUNS, r"test_int_annotation|test_constexpr\[.*64]", r"would have written outside its tensors"),
    (TOO_LARGE, "test_typeconvert_downcast|test_load_store_same_ptr", r"seconds on the stand-in"),
    (ROUNDING, "test_scaled_dot|test_tensor_descriptor_reshape_matmul", r"Mismatched elements: 1 / \d{4}"),
)


def of_failure(case, error):
    name = case.partition("::")[2]
    matches = (
        kind for kind, test, text in EXPECTED if re.fullmatch(rf"({test})(\[.*)?", name) and re.search(text, error)
    )
    return next(matches, UNEXPECTED)
