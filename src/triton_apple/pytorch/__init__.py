"""Lets `torch.compile` put a user's Triton kernel in its graph on `mps`. None of PyTorch's files is edited.

PyTorch calls `autoload` at the end of every `import torch`, through an entry point. So it imports next to nothing, and
the real work waits until Dynamo, the part of `torch.compile` that reads Python, asks whether there is a Triton.
"""

import atexit
import platform
import sys

from triton_apple import settings
from triton_apple.errors import MPSError


def autoload() -> None:
    try:
        if (platform.system() == "Darwin" or settings.uses_the_cpu()) and not settings.uses_triton_msl():
            _install()
    except MPSError:
        pass  # a variable has a bad value, which the first launch will report
    except Exception as error:  # it would make `import torch` fail, and so might a warning
        print(f"triton-apple could not attach itself to this PyTorch: {error!r}", file=sys.stderr)


def _install() -> None:
    from triton_apple import cuda_compatibility
    from triton_apple.import_hooks import after_import
    from triton_apple.pytorch import dynamo

    after_import("torch.utils._triton", dynamo.answer_for_triton)
    after_import(dynamo.BUILDER, dynamo.check_that_it_asks)
    if cuda_compatibility.is_asked_for():
        from triton_apple.cuda_compatibility import pretence

        cuda_compatibility.install()
        atexit.register(pretence.report)
