"""Tests of the Apple backend that import Triton, which test_lowering.py runs in a process with one, and text.py."""
