"""Ends everything that this process has started.

A process group is not enough: Ninja, mpirun and PyTorch's compiler put their children in groups of their own.
"""

import contextlib
import ctypes
import os
import signal
import time
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
PATIENCE = 2  # Seconds. A process that is stuck in a driver may never die, and must not hold up the next step.


def adopt_orphans() -> None:
    """From now on a descendant whose parent ends becomes our child, and so can still be found."""
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot adopt orphaned processes")


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):  # It has just ended.
            # The parent follows the state, which follows the name. A name may hold spaces and brackets.
            parent = int(Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(pid))
    found = [os.getpid()]
    for process in found:
        found += children.pop(process, [])
    return found[1:]


def kill_descendants() -> None:
    """Repeats until none is left, since one may fork while the others are being killed."""
    deadline = time.monotonic() + PATIENCE
    while (alive := descendants()) and time.monotonic() < deadline:
        for pid in alive:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)
        for pid in alive:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
