"""tools/bench runs, in a form too short for its figures to mean anything."""
import subprocess
import sys

import pytest
from harness import SOURCE, STALLSCOPE, need

pytestmark = [pytest.mark.full, pytest.mark.root, pytest.mark.speed]


def bench(*options):
    """The cells of its tables' rows."""
    need("perf")
    result = subprocess.run([sys.executable, SOURCE / "tools" / "bench", "--stallscope", STALLSCOPE,
                             "--repeats", "1", *options], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return [line[2:-2].split(" | ") for table in result.stdout.split("\n\n")
            for line in table.splitlines()[2:]]


def test_every_row_beside_perf_is_measured():
    rows = bench("--rows", "perf", "--pairs", "1", "--seconds", "0.3", "--samples", "10000")
    assert sum(row[-1] in ("met", "**missed**") for row in rows) == 15


def test_each_kind_of_production_row_is_measured():
    need("bpftrace")
    server, forks, bystander, *others = bench(
        "--rows", "nginx,forks,bystander,attach,hour", "--rounds", "1", "--window", "0.3",
        "--threads", "100", "--long", "2")
    assert all(server[:-1]) and server[0] == "nginx"
    assert forks[4].count("%") == bystander[4].count("%") == 2  # perf's figure, and bpftrace's
    assert [row[-1] in ("met", "**missed**") for row in others] == [True] * 4
