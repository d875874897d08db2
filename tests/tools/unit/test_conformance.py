"""What `pixi run conform-mps` takes from a source tree, and which failures it excuses."""

import pytest

from tools.conformance import kinds, suite


@pytest.mark.parametrize(
    ("case", "error", "kind"),
    [
        ("test_core.py::test_dot[1-16]", "KeyError: \"Unknown key: 'ptx'\"", kinds.NVIDIAS_IR),
        ("test_core.py::test_dot[1-16]", "AssertionError: Not equal to tolerance", kinds.UNEXPECTED),
        ("test_core.py::test_scaled_dot[a]", "Mismatched elements: 1 / 8192", kinds.ROUNDING),
        ("test_core.py::test_scaled_dot[a]", "Mismatched elements: 11 / 8192", kinds.UNEXPECTED),
        ("test_tuple.py::test_index[1]", "__setitem__ is not supported in triton", kinds.STALE),
        ("test_tuple.py::test_index2[1]", "__setitem__ is not supported in triton", kinds.UNEXPECTED),
        ("test_conversions.py::test_typeconvert_upcast[float16-float32]", "at: assert(torch.equal(", kinds.UNEXPECTED),
    ],
)
def test_a_failure_is_excused_only_by_its_test_and_its_error_together(case, error, kind):
    assert kinds.of_failure(case, error) == kind


@pytest.mark.parametrize(("on_the_cpu", "device"), [(True, "cpu"), (False, "cuda")])
def test_only_the_language_tests_are_copied_from_an_unpacked_archive(tmp_path, on_the_cpu, device):
    unit = tmp_path / "an archive/triton-9" / suite.UNIT_TESTS
    for name in (
        "conftest.py",
        "language/test_core.py",
        "language/test_pipeliner.py",
        "cuda/test_tensor_descriptor.py",
    ):
        (unit / name).parent.mkdir(parents=True, exist_ok=True)
        (unit / name).write_text('@requires_tma\nzeros(device="cuda")\n')
    (copied := tmp_path / "copied").mkdir()
    suite.copy(tmp_path / "an archive", copied, on_the_cpu)
    assert {path.name for path in copied.iterdir()} == {"conftest.py", "test_core.py", "test_tensor_descriptor.py"}
    assert (copied / "test_core.py").read_text() == f'\nzeros(device="{device}")\n'


def test_a_tree_without_the_tests_is_named(tmp_path):
    with pytest.raises(suite.NoTests, match="give a checkout or a source archive"):
        suite.find(tmp_path)
