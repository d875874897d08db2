"""What can go wrong outside the lowering, whose refusals are `shader.Unsupported`."""


class MPSError(RuntimeError):
    """Something that the user can put right."""

    def __init__(self, what: str, fix: str) -> None:
        super().__init__(what, fix)
        self.what, self.fix = what, fix

    def __str__(self) -> str:
        return f"{self.what}\n  fix: {self.fix}"


class DeviceAssertionError(RuntimeError):
    """A `tl.device_assert` failed."""


class KernelFault(RuntimeError):
    """On the CPU stand-in, a kernel did something whose result Metal leaves undefined."""


class DeadlockError(MPSError):
    """While programs ran in order, one waited for another that had yet to start."""


class MisplacedTensorError(MPSError, ValueError):
    """A tensor is on another device. Triton raises a ValueError for that on other GPUs."""


class InOrderWarning(RuntimeWarning):
    """A kernel's programs run one after another, which is right but slow."""


class SubnormalWarning(RuntimeWarning):
    """A kernel computes with a float that may be subnormal, which an Apple GPU reads as zero."""
