"""How much of the machine this process may use."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

_CGROUPS = "/sys/fs/cgroup"
_NO_LIMIT = 1 << 62
#: The descriptors of any process of a run: standard streams, history, scratch, input and output.
_USUAL_FILES = 16


def usable_cores() -> int:
    """Honours CPU affinity and a container's CPU quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    for quota, period in map(str.split, _limits("cpu.max")):
        if quota != "max":
            cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def usable_memory() -> int:
    """Physical memory, or the limit of a container or of `ulimit` if that is lower."""
    limits = [*_limits("memory.max"), *_limits("memory.limit_in_bytes", "memory")]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, address_space(), *(int(limit) for limit in limits if limit != "max")])


def address_space() -> int:
    """The bytes that one process may reserve, whether or not it touches them."""
    return min(_ulimit(resource.RLIMIT_AS), _ulimit(resource.RLIMIT_DATA))


def memory_advice() -> str:
    """What to do about an allocation that failed."""
    if (limit := address_space()) == _NO_LIMIT:
        return "try a smaller --memory or fewer --workers"
    flag = "-v" if limit == _ulimit(resource.RLIMIT_AS) else "-d"
    remedy = "Raise it, lower --memory, or add --no-compile"
    return f"`ulimit {flag}` allows each process {limit >> 20:,}M. {remedy}"


def files_per_merge() -> int:
    """A task may have two merges open at once: of its runs, and of one key's values."""
    return _ulimit(resource.RLIMIT_NOFILE) // 4


def most_workers() -> int:
    """The driver has two pipes to each, and a new worker inherits those of the others."""
    return max((_ulimit(resource.RLIMIT_NOFILE) // 2 - _USUAL_FILES) // 2, 1)


def _ulimit(kind: int) -> int:
    soft = resource.getrlimit(kind)[0]
    return _NO_LIMIT if soft == resource.RLIM_INFINITY else min(soft, _NO_LIMIT)


def _limits(name: str, controller: str = "") -> Iterator[str]:
    """A setting of this process's control group and of each group above it."""
    for membership in _read("/proc/self/cgroup").splitlines():
        _, controllers, path = membership.split(":", 2)
        if controller in controllers.split(","):
            folders = path.rstrip("/").split("/")
            for depth in range(len(folders)):
                if text := _read("/".join([_CGROUPS, controller, *folders[: depth + 1], name])):
                    yield text


def _read(path: str) -> str:
    try:
        with open(path) as file:
            return file.read().strip()
    except OSError:
        return ""


@cache
def vector_size() -> int:
    """The bytes that this processor compares at once. Code for any size runs on any processor."""
    with suppress(OSError), open("/proc/cpuinfo", "rb", buffering=0) as file:
        features = file.read(4096).split()
        return 64 if b"avx512bw" in features else 32 if b"avx2" in features else 16
    return 16
