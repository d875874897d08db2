"""Reports what the backend's self-check found on this Mac. The other tests run without any feature that failed it."""

import pytest
import triton

from triton_apple.safety import self_check


def test_this_mac_does_all_that_the_generated_code_assumes() -> None:
    device = triton.runtime.driver.active.device
    found = self_check.verdict(device)
    assert list(found.wrong) == []
    if found.without and "Paravirtual" in device.name:
        pytest.skip(f"a virtual machine's GPU does without {', '.join(found.without)}")
    assert found.without == []
