"""Each stall that planted.py makes in a live server is explained, and nothing else is called one."""
import pytest

import noise
import scoring
from harness import analyze, need_bpf
from planted import CASES

pytestmark = [pytest.mark.root, pytest.mark.speed]

QUICK = [("nginx-log-pipe", "moderate"), ("redis-sleep", "peak"), ("go-mutex", "moderate")]
ALL = [(name, load) for name, case in CASES.items() for load in case.loads]


def judged(name, load, wanted):
    """The verdict on each of that many runs, and whether all was as it should be."""
    need_bpf()
    results = []
    for _, own in scoring.runs(name, [load], 2 * wanted + 1):
        if not scoring.is_void(name, own):
            report = analyze()
            results.append((scoring.judge(name, report, own), scoring.passes(name, report, own),
                            own, [one["summary"] for one in report["findings"]]))
        if len(results) == wanted:
            return results
    noise.skip_if(True, f"by its client, only {len(results)} runs were as planned")


@pytest.mark.parametrize("name, load", QUICK)
def test_one_run(name, load):
    (verdict, passes, *evidence), = judged(name, load, 1)
    assert passes, (verdict, evidence)


@pytest.mark.full
@pytest.mark.parametrize("name, load", ALL)
def test_twenty_runs(name, load):
    failures = [result for result in judged(name, load, 20) if not result[1]]
    assert len(failures) <= 1 and "wrong" not in [verdict for verdict, *_ in failures], str(failures)
