"""The cores, the memory and the cache folder that this process may use.

SLURM, Docker and Kubernetes hand out a share of a machine through Linux's control groups, while the
usual system calls go on reporting the whole of it.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import platformdirs

_PROCESS = Path("/proc/self")
# For versions 2 and 1 of cgroups: the limit's file, the usage's, and the prefix in memory.stat.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)
_QUOTA_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))


def cache_folder() -> Path:
    return Path(os.environ.get("DISTAL_CACHE_DIR") or platformdirs.user_cache_dir("distal"))


def available_cores() -> int:
    """NUMBA_NUM_THREADS if it is set, or else the cores that affinity and CPU quotas allow."""
    asked = os.environ.get("NUMBA_NUM_THREADS", "").strip()
    if asked.isdecimal() and int(asked):
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_quotas()])


def available_memory() -> int:
    """The bytes that can still be allocated without swapping or being killed."""
    import psutil

    return max(0, min([psutil.virtual_memory().available, *_memory_left()]))


def _quotas() -> Iterator[int]:
    for group in _groups("cpu"):
        for names in _QUOTA_FILES:
            # Without a limit the files are missing, or hold "max" or -1.
            with suppress(OSError, ValueError):
                quota, period = (int(n) for f in names for n in (group / f).read_text().split())
                if quota > 0:
                    yield math.ceil(quota / period)


def _memory_left() -> Iterator[int]:
    for group in _groups("memory"):
        for limit, usage, prefix in _MEMORY_FILES:
            with suppress(OSError, ValueError):
                left = int((group / limit).read_text()) - int((group / usage).read_text())
                yield left + _cached_bytes(group, prefix)


def _cached_bytes(group: Path, prefix: str) -> int:
    """Cached files count as usage, but the kernel gives them up before it kills anything."""
    try:
        counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    except OSError:
        return 0
    return sum(int(counts.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))


def _groups(controller: str) -> Iterator[Path]:
    """The folder of this process's control group, and those above it, whose limits hold too."""
    try:
        memberships, mounts = (
            os.fsdecode((_PROCESS / name).read_bytes()).splitlines()
            for name in ("cgroup", "mountinfo")
        )
    except OSError:
        return
    # Version 1 has a tree for each controller. Version 2 has one tree, whose line names none.
    own = {}
    for _, controllers, path in (line.split(":", 2) for line in memberships):
        if not controllers or controller in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for fields in (line.split(" ") for line in mounts):
        root, mount_point, kind, options = fields[3], fields[4], fields[-3], fields[-1]
        if kind in own and (kind == "cgroup2" or controller in options.split(",")):
            # In a container only a subtree is mounted, and `root` says which.
            inside = own[kind].relative_to(root) if own[kind].is_relative_to(root) else Path()
            yield from (Path(mount_point, level) for level in (inside, *inside.parents))
