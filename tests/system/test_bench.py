"""tools/bench runs, in a form too short for its figures to mean anything."""
import subprocess
import sys

import pytest
from harness import SOURCE, STALLSCOPE, need


@pytest.mark.full
@pytest.mark.root
@pytest.mark.speed
def test_every_row_is_measured():
    need("perf")
    short = ["--pairs", "1", "--repeats", "1", "--seconds", "0.3", "--samples", "10000"]
    result = subprocess.run([sys.executable, SOURCE / "tools" / "bench", "--stallscope", STALLSCOPE,
                             *short], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    rows = [line.strip("| ").split(" | ") for line in result.stdout.splitlines()[2:]]
    assert sum(row[-1] in ("met", "**missed**") for row in rows) == 15
    assert any("shed: switch-stacks, switches" in cell for row in rows for cell in row)
