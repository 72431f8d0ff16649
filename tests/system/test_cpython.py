"""CPython with no flags, against its own callbacks."""
import pytest
from harness import WORKLOADS, analyze, json_lines, need, variants
from probing import assert_agrees, causes, pause_rows, run_workload

pytestmark = pytest.mark.root


@pytest.mark.timed
@variants("how", ["attached", "launched"])
def test_collections_agree_with_the_callbacks(spawn, how):
    command = [need("/usr/bin/python3"), WORKLOADS / "python_collect.py", 1_400_000]
    own, = json_lines(run_workload(spawn, how, command))
    assert_agrees([row for row in pause_rows() if row[0] >= own["since_ns"]], own["count"],
                  own["total_ns"])
    assert causes() == {"generation 0", "generation 1", "generation 2"}
    assert analyze()["recording"]["runtime"] == "cpython"
