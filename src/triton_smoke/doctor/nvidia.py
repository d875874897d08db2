"""The driver against ptxas against the GPU."""

import os
import shlex
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

from triton_smoke.cuda import driver
from triton_smoke.doctor import ptxas
from triton_smoke.doctor.findings import Finding, Patience
from triton_smoke.doctor.installation import Installation
from triton_smoke.doctor.ptxas import BLACKWELL, PLAIN, Ptxas
from triton_smoke.installed import dotted

FIRST_DRIVER = {11: 450, 12: 525, 13: 580}  # for each major CUDA, from NVIDIA's "Minor Version Compatibility"
INIT_FIXES = {
    34: "unset LD_LIBRARY_PATH  # it leads to the CUDA toolkit's stub library, not to the driver",
    802: "sudo systemctl start nvidia-fabricmanager",
    803: "sudo reboot  # the driver's library and its kernel module are of different versions",
    804: "unset LD_LIBRARY_PATH  # this GPU cannot use the library in cuda/compat",
}


def check(triton: Installation | None, patience: Patience) -> Iterator[Finding]:
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(driver.survey, patience.seconds)
        tools = ptxas.chosen(triton, patience) if triton else {}
        survey = asked.result()
    yield judge_driver(survey, patience)
    if triton is None:
        return
    if triton.release == (3, 7, 0):
        summary = "Triton 3.7.0 leaves out a fence, and results vary from run to run on B200: do not use it with CUDA"
        yield Finding("error", "bad-release", summary, triton.install("triton>=3.7.1,<3.8"))
    for name, tool in tools.items():
        yield judge_tool(name, tool, triton, patience)
    if tools[PLAIN].overridden and BLACKWELL in tools and not tools[BLACKWELL].overridden:
        yield _half_overridden(tools, survey)
    for gpu in dict.fromkeys(survey.gpus):
        yield from judge_gpu(gpu, survey.cuda, tools, triton)


def judge_driver(survey: driver.Survey, patience: Patience) -> Finding:
    if survey.state == "ready":
        return Finding("ok", "driver", f"the driver runs CUDA {_dotted_cuda(survey.cuda)}")
    if survey.state == "silent":
        return patience.ran_out(
            "driver-silent", survey.why_no_gpu, "sudo dmesg | grep NVRM  # then restart the machine"
        )
    if survey.state == "broken":
        fix = INIT_FIXES.get(survey.error, "nvidia-smi  # if that fails too, reinstall the driver")
        return Finding("error", "driver-broken", survey.why_no_gpu, fix)
    summary = f"{survey.why_no_gpu}, so kernels compile but do not launch"
    if survey.state == "absent":
        fix = "export TRITON_LIBCUDA_PATH=FOLDER  # that holds libcuda.so.1; start a container with --gpus all"
        return Finding("warning", "no-driver", summary, fix)
    fix = "unset CUDA_VISIBLE_DEVICES" if "CUDA_VISIBLE_DEVICES" in os.environ else "nvidia-smi --list-gpus"
    return Finding("warning", "no-gpu", summary, fix)


def judge_tool(name: str, tool: Ptxas, triton: Installation, patience: Patience) -> Finding:
    quoted = shlex.quote(str(tool.path))
    if tool.timed_out:
        return patience.ran_out("ptxas-silent", f"{tool.path} {tool.failure}", f"{quoted} --version")
    if tool.failure and not tool.path.exists():
        fix = triton.install("triton-cuda-tools", again=True) if triton.forge else triton.reinstall()
        return Finding("error", "no-ptxas", f"{tool.path} is missing", fix)
    if tool.failure:
        fix = triton.reinstall(*triton.owners) if os.access(tool.path, os.X_OK) else f"chmod +x {quoted}"
        return Finding("error", "ptxas-broken", f"{tool.path} {tool.failure}", fix)
    summary = f"{name} is from CUDA {dotted(tool.cuda)}" + (f", set by {tool.variable}" if tool.overridden else "")
    if tool.cuda >= (13,) and () < triton.release < (3, 5):
        summary += f", which Triton {triton.version} takes for one older than CUDA 10"
        return Finding("error", "ptxas-too-new", summary, _other_ptxas(tool, "<13"))
    return Finding("ok", name, summary)


def judge_gpu(gpu: driver.Gpu, cuda: int, tools: Mapping[str, Ptxas], triton: Installation) -> Iterator[Finding]:
    tool = tools[ptxas.name_for(gpu.capability, tools)]
    if tool.failure:
        return
    major = cuda // 1000
    fitting = (each for each in tools.values() if gpu.capability in each.capabilities and each.cuda < (major + 1,))
    fix = _other_ptxas(tool, f"{major}.*", next(fitting, None))
    if tool.capabilities and gpu.capability not in tool.capabilities:
        yield Finding("error", "gpu-unknown-to-ptxas", f"ptxas {dotted(tool.cuda)} does not know {gpu}", fix)
    elif tool.cuda[0] > major:
        needed = f"driver {FIRST_DRIVER[tool.cuda[0]]} or later" if tool.cuda[0] in FIRST_DRIVER else "a newer driver"
        summary = (
            f"for {gpu}, ptxas {dotted(tool.cuda)} needs {needed}, and this one stops at CUDA {_dotted_cuda(cuda)}"
        )
        yield Finding("error", "driver-too-old", summary, f"{fix}  # or update the driver")
    else:
        yield Finding("ok", "gpu", f"{gpu} suits the driver and ptxas {dotted(tool.cuda)}")
    if gpu.capability < 80 and triton.release >= (3, 3):
        summary = f"Triton's support starts at sm_80: since 3.3, tl.dot uses no tensor cores on {gpu}"
        yield Finding("note", "before-sm-80", summary, triton.install("triton<3.3") + "  # only if that matters to you")


def _other_ptxas(tool: Ptxas, cuda: str, at_hand: Ptxas | None = None) -> str:
    if tool.overridden:
        return f"unset {tool.variable}"
    if at_hand:
        return f"export {tool.variable}={shlex.quote(str(at_hand.path))}"
    install = f"conda create -p ~/ptxas -c conda-forge {shlex.quote(f'cuda-nvcc-tools {cuda}')}"
    return f"{install} && export {tool.variable}=~/ptxas/bin/ptxas"


def _half_overridden(tools: Mapping[str, Ptxas], survey: driver.Survey) -> Finding:
    plain, blackwell = tools[PLAIN], tools[BLACKWELL]
    summary = f"{plain.variable} has no effect on sm_100 and up, which use {blackwell.variable}"
    fix = f"unset {plain.variable}  # or: export {blackwell.variable}={shlex.quote(str(plain.path))}"
    affected = any(gpu.capability >= 100 for gpu in survey.gpus)
    return Finding("warning" if affected else "note", "ptxas-variable-unused", summary, fix)


def _dotted_cuda(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"
