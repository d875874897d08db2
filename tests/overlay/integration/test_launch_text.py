"""Kernels, their files and their directories may be named in any language."""

import pytest

from tests.overlay.integration.launch_hosts import every_line

pytest_plugins = ["tests.overlay.integration.launch_hosts"]

KERNEL = """
import triton, triton.language as tl

@triton.jit(noinline=True)
def doublé(x):
    return 2 * x

@triton.jit(debug=True)
def kernel(données):
    größe = tl.load(données)  # 日本語
    tl.device_assert(größe > 0, "négatif")
    tl.store(données, doublé(größe))

print(kernel.warmup(triton.MockTensor(tl.float32), grid=(1,)).asm["cubin"][1:4].decode())
"""
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}
WITH_CUDA_12 = {"STUB_CUDA_CAPABILITY": 80}  # from sm_90, 3.9 uses ptxas 13.4, which takes such comments


@every_line
@pytest.mark.parametrize("capability", [80, 90])
def test_kernel_may_hold_any_letters(our_host, capability):
    script = our_host.write("Zoë 日本/modèle.py", KERNEL)
    assert [our_host.output(script, env={"STUB_CUDA_CAPABILITY": capability}) for _ in ("cold", "warm")] == [
        "ELF",
        "ELF",
    ]


def test_upstream_fails_on_them(official_host):
    script = official_host.write("modèle.py", KERNEL)
    assert "Internal Triton PTX codegen error" in official_host.error(script, env=WITH_CUDA_12)


@pytest.mark.parametrize("name", ["model.py", "modèle.py"])
def test_the_locale_need_not_know_them(our_host, name):
    script = our_host.write(name, KERNEL)
    assert [our_host.output(script, env=ASCII_LOCALE) for _ in ("cold", "warm")] == ["ELF", "ELF"]
