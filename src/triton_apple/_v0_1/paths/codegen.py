"""Is imported as triton_apple.codegen."""

from triton_apple._v0_1 import stand_for

stand_for(__name__)
