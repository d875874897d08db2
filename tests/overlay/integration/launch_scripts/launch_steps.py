"""Prints as JSON the Python functions of one plain launch, and what hooks and the allocator see of another."""

import json
import sys

import triton
import triton.language as tl


class Pointer:
    dtype = "float32"

    def data_ptr(self):
        return 4096


@triton.jit
def plain(out):
    tl.store(out, 1.0)


@triton.jit
def with_scratch(out):
    tl.make_tensor_descriptor(out, [32, 32], [32, 1], [32, 32]).store([0, 0], tl.zeros([32, 32], tl.float32))


calls, events = [], []
plain[(1,)](Pointer())
sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
plain[(1,)](Pointer())
sys.setprofile(None)

triton.set_allocator(lambda size, alignment, stream: events.append(f"allocate {size}") or Pointer())
triton.knobs.runtime.launch_exit_hook.add(lambda metadata: events.append(f"exit {metadata.get()['name']}"))
plain[(1,)](Pointer())
triton.knobs.runtime.launch_enter_hook.add(lambda metadata: events.append(f"enter {metadata.get()['name']}"))
with_scratch[(3,)](Pointer())
print(json.dumps({"calls": calls, "events": events}))
