"""`compare`."""
import json
import os
from pathlib import Path

import pytest

import scenes
from harness import MS, S, build_c, error_line, record, stallscope


def compare(*arguments):
    return json.loads(stallscope("compare", "--format", "json", *arguments).stdout)


def row(rows, **members):
    [found] = [one for one in rows if members.items() <= one.items()]
    return found


def test_shorter_pauses_are_better_whatever_the_lengths():
    scenes.pausing(4 * S, 20 * MS).save("slow.db")
    scenes.pausing(12 * S, 4 * MS, seed=1).save("fast.db")
    result = compare("slow.db", "fast.db")
    assert result["change"] == "better" and result["warnings"] == []
    median = row(result["quantiles"], of="pause", quantile="p50", change="better")
    assert (median["before"], median["after"]) == pytest.approx((20.2 * MS, 4.2 * MS), rel=0.1)
    # Ten pauses a second, and the one late thread.
    stopped = row(result["kinds"], kind="stw", change="better")
    assert (stopped["before"], stopped["after"]) == pytest.approx((217 * MS, 47 * MS), rel=0.05)
    assert row(result["curves"], curve="stw", window_ns=10 * MS)["change"] == "better"
    assert row(result["symbols"], of="pauses")["symbol"] == "compact"

    assert stallscope("compare", "slow.db", "fast.db").stdout.startswith("Better. ")
    assert stallscope("compare", "fast.db", "slow.db").stdout.startswith("Worse. ")


@pytest.mark.parametrize("seconds", [2, 4, 30])
def test_runs_that_differ_only_by_chance_and_length_show_no_change(seconds):
    scenes.pausing().save("a.db")
    scenes.pausing(seconds * S, seed=seconds).save("b.db")
    result = compare("a.db", "b.db")
    assert result["change"] == "noise" and result["symbols"] == []
    assert stallscope("compare", "b.db", "a.db").stdout.startswith("No change: ")


def test_other_work_is_neither_better_nor_worse():
    scenes.steady().save("a.db")
    scene = scenes.steady()
    scene.db.execute("UPDATE symbol SET name = ? WHERE name = 'render'", ["draw\x1b[2J"])
    result = compare("a.db", scene.save("b.db"))
    assert result["change"] == "moved"
    assert {one["symbol"]: (one["before"], one["after"]) for one in result["symbols"]} == {
        "render": (S, 0), "draw\x1b[2J": (0, S)}
    assert r"draw\x1b[2J" in stallscope("compare", "a.db", "b.db").stdout


@pytest.mark.parametrize("module, after_ms, change", [
    ("file", 5, "moved"), ("kernel", 5, "noise"), ("kernel", 8, "moved")])
def test_the_kernels_functions_must_move_further(module, after_ms, change):
    def save(file, unlock_ms):
        scene = scenes.Scene(3 * S, ["main"])
        for start_ns in range(0, 3 * S, 20 * MS):
            scene.run(0, start_ns, start_ns + unlock_ms * MS, "main;unlock")
            scene.run(0, start_ns + unlock_ms * MS, start_ns + 20 * MS, "main;parse")
        scene.insert("module", id=2, kind=module, path="other")
        scene.db.execute("UPDATE symbol SET module_id = 2 WHERE name = 'unlock'")
        return scene.save(file)

    assert compare(save("a.db", 2), save("b.db", after_ms))["change"] == change


def test_pauses_that_were_not_watched_are_no_gain():
    scenes.pausing().save("a.db")
    scene = scenes.pausing()
    scene.db.executescript("DELETE FROM pause; DELETE FROM coverage WHERE source = 'pauses'")
    result = compare("a.db", scene.save("b.db"))
    stopped = row(result["kinds"], kind="stw")
    assert (stopped["after"], stopped["change"]) == (None, "unknown")
    assert result["change"] == "unknown"
    assert any("pauses" in warning for warning in result["warnings"])
    assert compare("a.db", scenes.Scene(S, ["main"], []).save("empty.db"))["change"] == "unknown"


def test_stalls_that_were_not_watched_are_no_gain():
    scenes.queueing().save("a.db")
    scene = scenes.queueing()
    scene.db.executescript("UPDATE sample SET wait = 0, address = NULL;"
                           "DELETE FROM coverage WHERE source = 'locks'")
    result = compare("a.db", scene.save("b.db"))
    assert (result["change"], result["symbols"]) == ("unknown", [])


@pytest.mark.parametrize("locked_ms, starved_ms, change", [
    (3, 0, "better"), (3, 1.5, "noise"), (1, 1.5, "better")])
def test_a_gain_that_a_busier_host_could_explain_is_doubted(locked_ms, starved_ms, change):
    def save(file, locked_ns, starved_ns):
        scene = scenes.Scene(3 * S, ["main"])
        for start_ns in range(0, 3 * S, 10 * MS):
            scene.sleep(0, start_ns + 1, "main;lock_table", scenes.LOCK)
            scene.switch(0, start_ns + locked_ns, scenes.WOKEN)
            scene.run(0, start_ns + locked_ns + starved_ns + 1, start_ns + 10 * MS, "main;parse")
        return scene.save(file)

    result = compare(save("a.db", 6 * MS, 0), save("b.db", locked_ms * MS, int(starved_ms * MS)))
    waiting = row(result["kinds"], kind="lock")
    assert (waiting["change"], waiting["doubtful"]) == (change, change == "noise")
    assert bool(result["warnings"]) == (starved_ms > 0)


@pytest.mark.parametrize("stolen, others, change", [
    (0, 0, "moved"), (0.4, 0, "noise"), (0.4, 30, "moved")])
def test_work_that_a_hypervisor_held_back_is_no_change(stolen, others, change):
    """`stolen` and `others` are in CPUs. On a busy machine, little of the loss is the program's."""
    def save(file, worked, stolen):
        scene = scenes.Scene(3 * S, ["main"])
        for start_ns in range(0, 3 * S, 10 * MS):
            end_ns = start_ns + int(worked * 10 * MS)
            scene.run(0, start_ns, end_ns, "main;parse")
            scene.sleep(0, end_ns, "main;read")
        for name, cpus in ("target.cpu", worked), ("machine.busy", worked + others), (
                "machine.steal", stolen):
            scene.counter(name, cpus, 3 * S)
        return scene.save(file)

    result = compare(save("a.db", 0.9, 0), save("b.db", 0.5, stolen))
    assert result["change"] == change
    assert any("hypervisor" in warning for warning in result["warnings"]) == (change == "noise")


@pytest.mark.parametrize("locked_ms, change", [(75, "noise"), (5, "worse")])
def test_spinning_is_weighed_against_all_the_waiting_for_locks(locked_ms, change):
    """A sleeping lock's waiters also spend some time on a CPU, which varies with the host."""
    def save(file, spun_ms):
        Path(file).write_text("start_ms,duration_ms,kind,thread\n" + "".join(
            f"{ms},{locked_ms},lock,1\n{ms + 90},{spun_ms},spin,1\n" for ms in range(0, 6000, 100)))
        return file

    result = compare(save("a.csv", 2.5), save("b.csv", 5))
    assert row(result["kinds"], kind="spin")["change"] == change


def test_the_headline_has_a_reason_when_no_kind_of_time_changed():
    for file, period_ms in ("often.csv", 20), ("seldom.csv", 100):
        Path(file).write_text("start_ms,duration_ms\n" + "".join(
            f"{ms},{period_ms / 20}\n" for ms in range(0, 6000, period_ms)))
    headline = stallscope("compare", "often.csv", "seldom.csv").stdout.partition("\n")[0]
    assert headline.startswith("Worse. ") and "pause p50 from 1.00 ms to 5.00 ms" in headline


def test_unlike_runs_get_a_warning():
    scenes.steady().save("a.db")
    scenes.Scene(S, ["main"], name="another").save("b.db")
    warnings = " ".join(compare("a.db", "b.db")["warnings"])
    assert "different names" in warnings and "different numbers of processors" in warnings


@pytest.mark.speed
@pytest.mark.parametrize("lock, kind", [("ttas", "spin"), ("mutex", "lock")])
def test_a_real_convoy_against_its_fixed_twin_and_itself(lock, kind):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("a convoy needs two CPUs")
    # A holder that sleeps keeps the convoy steady even while the two threads have to share a CPU.
    for file, locks in ("convoy.db", 1), ("again.db", 1), ("fixed.db", 2):
        record("--", build_c("convoy.c"), lock, "threads=2", f"locks={locks}", "nap=300", "ms=1200",
               output=file)
    gain = compare("convoy.db", "fixed.db")
    waiting = row(gain["kinds"], kind=kind)
    assert waiting["change"] == "better" and waiting["after"] < waiting["before"] / 10
    # A busy host is a real difference between two runs, and is reported as one.
    for result, change in (gain, "better"), (compare("convoy.db", "again.db"), "noise"):
        assert result["change"] == change or any(
            "in one run than in the other" in warning for warning in result["warnings"])


def test_errors():
    scenes.steady().save("a.db")
    for status, words, arguments in [
            (2, "BEFORE AFTER", "a.db"),
            (2, "text, json", "a.db a.db --format csv"),
            (2, "one for each", "a.db a.db --pid 4121"),
            (1, "no process 7", "a.db a.db --pid 4121,7"),
            (1, "absent.db", "a.db absent.db")]:
        assert words in error_line(stallscope("compare", *arguments.split(), status=status))
