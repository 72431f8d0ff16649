"""Blocked time and long turns of a server that has no requests to be seen, under each engine."""
import subprocess
import sys

import pytest
from harness import (MS, ORDINARY_USER, PARANOIA, analyze, build_c, json_lines, need_bpf, query, record,
                     stallscope)

FEEDER = "import os, time\nfor _ in range(300): time.sleep(0.002); os.write(1, b'j')"
QUICK = [("bpf", "pipe", "compute"), ("bpf", "queue", "child"), ("bpf", "timer", "peer"),
         ("perf", "pipe", "peer"), ("user", "queue", "compute"), ("user", "timer", "child")]
EVERY = [pytest.param(*case, marks=[] if case in QUICK else pytest.mark.full)
         for case in ((engine, feed, stall) for engine in ("bpf", "perf", "user")
                      for feed in ("pipe", "queue", "timer") for stall in ("compute", "peer", "child"))]


def run(spawn, folder, engine, feed, stall):
    """Returns what the workload measured of its long turn."""
    if engine == "bpf":
        need_bpf()
    if engine == "user" and PARANOIA > 2:
        pytest.skip("an ordinary user may not record")
    folder.chmod(0o777)
    options = ORDINARY_USER if engine == "user" else {}
    feeder = spawn(sys.executable, "-c", "input()\n" + FEEDER, stdin=subprocess.PIPE)
    # The feeder is started by the recorded shell, so that no jobs pile up before the server runs.
    output = record("--engine", "bpf" if engine == "bpf" else "perf", "--", "sh", "-c",
                    f'echo >&2; exec "{build_c("turns.c")}" {feed} {stall}', stdin=feeder.stdout,
                    stderr=feeder.stdin, **options)
    return json_lines(output.stdout)[0]
