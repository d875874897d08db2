"""How many compilations this process may run at once."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from triton._forge import oserrors

# Twice the most that one of fla's candidates takes, ptxas included.
BYTES_PER_WORKER = 500 * 10**6
# Past this, the caller, which runs each front end, cannot keep them busy.
MAX_WORKERS = 32
# Set by torchrun and DeepSpeed, Open MPI, MPICH and Intel MPI, and srun, which writes "8(x2)".
LOCAL_RANK_COUNTS = ("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE")
RANK_COUNTS = (*LOCAL_RANK_COUNTS, "WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


@dataclass(frozen=True)
class Resources:
    own_cores: int  # that this process may run on
    shared_cores: float  # for all ranks of the node together
    free_bytes: float  # likewise
    local_ranks: int

    @property
    def workers(self) -> int:
        shared = min(self.shared_cores, self.free_bytes / BYTES_PER_WORKER)
        return max(1, int(min(self.own_cores, shared / self.local_ranks, MAX_WORKERS)))


def available(root: Path = Path("/")) -> Resources:
    own = _cores(0)
    # A launcher that pins each rank has the cores of all of them. One that does not passes its own on.
    cores, free = float(max(own, _cores(os.getppid()))), _free_memory(root)
    for group in _control_groups(root):
        cores, free = min(cores, _cpu_quota(group)), min(free, _memory_left(group))
    return Resources(own, cores, free, _ranks(os.environ, LOCAL_RANK_COUNTS))


def is_distributed() -> bool:
    return _ranks(os.environ, RANK_COUNTS) > 1


def _ranks(environment: Mapping[str, str], names: tuple[str, ...]) -> int:
    counts = (re.match(r"\d+", environment.get(name, "")) for name in names)
    return max([1, *(int(count[0]) for count in counts if count)])


def _cores(process: int) -> int:
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    with oserrors.suppressed():
        return len(os.sched_getaffinity(process))
    return 1


def _free_memory(root: Path) -> float:
    if kilobytes := _field(root / "proc/meminfo", "MemAvailable:"):
        return kilobytes * 1024
    # macOS keeps little memory free, and takes it back from its caches on demand.
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2


def _control_groups(root: Path) -> Iterator[Path]:
    """This process's groups and all above them. Inside a container, only the topmost may exist."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or {"cpu", "memory"} & set(controllers.split(",")):
            group = Path(path.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / part for part in (group, *group.parents))


def _cpu_quota(group: Path) -> float:
    words = (_text(group / "cpu.max") or _text(group / "cpu.cfs_quota_us") + _text(group / "cpu.cfs_period_us")).split()
    limited = len(words) == 2 and words[0].isdigit()
    return math.ceil(int(words[0]) / int(words[1])) if limited else math.inf


def _memory_left(group: Path) -> float:
    for limit_file, usage_file, reclaimable in (
        ("memory.max", "memory.current", "inactive_file"),
        ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    ):
        limit, used = _text(group / limit_file).strip(), _text(group / usage_file).strip()
        if limit.isdigit() and used.isdigit():
            return int(limit) - int(used) + _field(group / "memory.stat", reclaimable)
    return math.inf


def _field(path: Path, name: str) -> int:
    found = re.search(rf"^{name}\s+(\d+)", _text(path), re.MULTILINE)
    return int(found[1]) if found else 0


def _text(path: Path) -> str:
    with oserrors.suppressed():
        return os.fsdecode(path.read_bytes())
    return ""
