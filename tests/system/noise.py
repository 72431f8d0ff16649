"""Keeps the machine's noise from timed tests, and measures what is left without the product."""
import contextlib
import os
import time
from pathlib import Path

import pytest


def put_session_ahead(pid):
    """Between sessions only the autogroup's nice counts: see sched(7). Acts only on a leader."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        if os.geteuid() == 0 and os.getsid(pid) == pid:
            Path(f"/proc/{pid}/autogroup").write_text("-20")


def put_children_ahead(pid):
    """PostgreSQL makes a session of each."""
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        put_session_ahead(int(child))


@contextlib.contextmanager
def ahead_of_others():
    """With root, what is started inside gets the CPUs before anything else on the machine does."""
    if os.geteuid() != 0:
        yield
        return
    put_session_ahead(os.getpid())
    before = os.getpriority(os.PRIO_PROCESS, 0)
    os.setpriority(os.PRIO_PROCESS, 0, -20)
    try:
        yield
    finally:
        os.setpriority(os.PRIO_PROCESS, 0, before)


def stolen_ns():
    """The time that a hypervisor has taken from all CPUs together."""
    return int(Path("/proc/stat").read_text().split(maxsplit=9)[8]) * 10**9 // os.sysconf("SC_CLK_TCK")


def skip_if(is_noisy, what):
    """`is_noisy` must come from the kernel, a workload or a client, and never from stallscope."""
    if is_noisy:
        pytest.skip(f"the machine is too noisy: {what}")


class Steal:
    """What a hypervisor takes from when this is made. Clock samples go on meanwhile."""

    def __init__(self):
        self.before_ns, self.start_ns = stolen_ns(), time.monotonic_ns()

    def ns(self):
        return stolen_ns() - self.before_ns

    def skip_if_over(self, share):
        """Call it before the assertions that steal would upset, whatever they will find."""
        taken = self.ns() / (time.monotonic_ns() - self.start_ns)
        skip_if(taken > share, f"a hypervisor took {taken:.0%} of a CPU")
