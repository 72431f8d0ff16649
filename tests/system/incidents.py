"""What has to be said of each of the five incidents, by the name of its maker in recordings.py.

Each check takes the result of out.db, and what the workload measured.
"""
import pytest

import convoys
import test_attribution
import test_knee
from harness import MS
from results import codes_found, finding, mmu


def an_unsafe_foreign_call_holds_up_the_collector(report, calls):
    test_attribution.check_unsafe_calls(report, calls)


def a_growing_heap_stalls_its_allocations_outside_any_pause(report, _):
    assert codes_found(report)[0] == "fault" and report["pauses"]["max_ns"] < 20 * MS
    for kind in "sweep", "fault":
        assert report["stalls"][kind]["sites"][0]["symbol"] == "main.remember"
    assert finding(report, "fault")["figures"]["site"] == "main.remember"
    assert mmu(report, "worst-thread", 50 * MS) < mmu(report, "stw", 50 * MS) - 0.1


def a_lock_is_held_for_longer_and_longer(report, _):
    convoys.check_incident(report)
    assert [one["kind"] for one in report["findings"]] == ["convoy", "growth"]
    growth = report["findings"][1]["figures"]
    assert growth["lock"] == "event_lock" and growth["last"] > 1.5 * growth["first"]


def retries_make_a_knee_at_the_size_of_the_pool(report, _):
    test_knee.check_retry_loop(report, "connections")
    assert finding(report, "knee.spinning")["figures"]["spin_share"] > 0.5


def an_episode_in_mmap_is_dated_and_not_blamed_on_a_neighbour(report, steps):
    _, episode = report["phases"]
    assert episode["start_ns"] == pytest.approx(steps[1]["start_ns"], abs=300 * MS)
    assert "kernel share" in [move["name"] for move in episode["moved"]]
    assert episode["grew"]["symbols"][0]["symbol"] == "churn_mappings"
    assert not {"memory.neighbour", "memory.self", "memory.both"} & set(codes_found(report))


CHECKS = {
    "ghc-unsafe-call": an_unsafe_foreign_call_holds_up_the_collector,
    "go-growing-heap": a_growing_heap_stalls_its_allocations_outside_any_pause,
    "growing-list": a_lock_is_held_for_longer_and_longer,
    "pool-retrying": retries_make_a_knee_at_the_size_of_the_pool,
    "mmap-contention": an_episode_in_mmap_is_dated_and_not_blamed_on_a_neighbour,
}
