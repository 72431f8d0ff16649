"""Workers that park on one condition variable, against their own log of who came last."""
import pytest
from harness import MS, ONE_CPU, ORDINARY_USER, analyze, build_c, json_lines, record

PAUSES = 24


def judge(*command, options=(), **user):
    result = record("--pause", "collect", "--sync", "wait_for_threads", *options, "--", *command,
                    **user)
    return pair_up(analyze(), json_lines(result.stdout))


def pair_up(report, own):
    """The (straggler, last arrival) of each pause in which one thread came clearly last."""
    pairs = []
    for pause in report["pauses"]["list"]:
        call = max(own, key=lambda call: min(call["end_ns"], pause["end_ns"]) -
                   max(call["start_ns"], pause["start_ns"]))
        if call["lead_ns"] >= 2 * MS:
            pairs.append((pause["straggler"], call))
    assert len(pairs) >= PAUSES // 3
    return pairs


def wrong(pairs):
    return [(straggler, call) for straggler, call in pairs
            if straggler and straggler["tid"] != call["tid"]]


@pytest.mark.full
@pytest.mark.root
@pytest.mark.parametrize("prefix, protocol, work_us", [
    ([], "broadcast", 2000), (ONE_CPU, "relocking", 0), ([], "broadcast", 0), ([], "relocking", 2000),
    (ONE_CPU, "broadcast", 200)], ids=str)
def test_with_root_the_last_arrival_is_named(prefix, protocol, work_us):
    pairs = judge(*prefix, build_c("pause_parking.c"), protocol, PAUSES, work_us,
                  options=["--budget", "off"])
    assert wrong(pairs) == []
    named = [(straggler, call) for straggler, call in pairs if straggler]
    print(f"{len(named)} of {len(pairs)} named")
    assert len(named) >= len(pairs) - 1
    assert all(call["function"] in straggler["stack"] for straggler, call in named)


@pytest.mark.full
@pytest.mark.parametrize("protocol, options, user", [
    ("broadcast", [], ORDINARY_USER),
    pytest.param("broadcast", ["--call-graph", "none"], {}, marks=pytest.mark.root),
    pytest.param("polling", [], {}, marks=pytest.mark.root),
    ("relocking", [], ORDINARY_USER),
    pytest.param("broadcast", ["--budget", "0.3%"], {}, marks=pytest.mark.root)], ids=str)
def test_with_less_evidence_no_other_thread_is(protocol, options, user):
    assert wrong(judge(build_c("pause_parking.c"), protocol, PAUSES, 2000, options=options,
                       **user)) == []
