"""`compare`."""
import itertools
import json
import os
import random
from pathlib import Path

import pytest

import scenes
from harness import MS, S, build_c, error_line, record, stallscope


def compare(*arguments):
    return json.loads(stallscope("compare", "--format", "json", *arguments).stdout)


def row(rows, **members):
    [found] = [one for one in rows if members.items() <= one.items()]
    return found


def warned(result):
    return [warning["code"] for warning in result["warning_details"]]


def one_sided(result):
    return [kind["name"] for kind in row(result["warning_details"], code="one-sided")["figures"]["kinds"]]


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


@pytest.mark.parametrize("seconds, change", [(0.5, "noise"), (30, "moved")])
def test_a_function_moves_only_on_enough_samples(seconds, change):
    def save(file, share):
        scene, chance = scenes.Scene(int(seconds * S), ["main"]), random.Random(1)
        for start_ns in range(0, int(seconds * S), 8 * MS):
            scene.run(0, start_ns, start_ns + MS, "main;parse" if chance.random() < share else "main;render")
            scene.switch(0, start_ns + MS, scenes.ASLEEP)
        return scene.save(file)

    assert compare(save("a.db", 0.12), save("b.db", 0.62))["change"] == change


def log(file, pause_ms, period_ms=100, seed=0):
    """Six seconds of pauses, each within a tenth of `pause_ms`."""
    jitter = random.Random(seed)
    Path(file).write_text("start_ms,duration_ms\n" + "".join(
        f"{ms},{pause_ms * jitter.uniform(0.9, 1.1):.3f}\n" for ms in range(0, 6000, period_ms)))
    return file


def logs(side, *pauses_ms):
    return [log(f"{side}-{n}.csv", ms, seed=f"{side}{n}") for n, ms in enumerate(pauses_ms)]


@pytest.mark.parametrize("after_ms, change, doubtful", [
    (12, "noise", False), (24, "noise", True), (40, "worse", False), (2.5, "better", False)])
def test_one_run_a_side_shows_only_what_a_slower_machine_could_not(after_ms, change, doubtful):
    """Each run is very steady within itself, which says nothing of the next."""
    files = log("a.csv", 10), log("b.csv", after_ms)
    result = compare(*files)
    median = row(result["quantiles"], quantile="p50")
    assert (result["change"], median["change"], median["doubtful"]) == (change, change, doubtful)
    assert not result["tested"] and median["p"] is None
    text = stallscope("compare", *files).stdout
    assert text.startswith("No change is proven.") == doubtful and "--vs" in text


@pytest.mark.parametrize("before_ms, after_ms, change, tested", [
    ([10, 10.4, 9.7, 10.2, 9.9], [12.1, 11.8, 12.4, 12, 12.2], "worse", True),
    ([10, 10.4, 9.7, 10.2, 9.9], [8, 8.2, 7.9, 8.3, 8.1, 7.7, 8], "better", True),
    ([10, 10.4, 9.7, 10.2, 9.9] * 2, [12.1, 11.8, 12.4, 12, 12.2] * 2, "worse", True),
    ([10, 16, 7, 12, 9], [12, 19, 8, 15, 11], "noise", True),  # the same shift, in unsteady runs
    ([10, 10.4, 9.7, 10.2, 9.9], [10, 10.1, 9.8, 60, 10.3], "noise", True),  # one stray run
    ([10] * 5, [10.5] * 5, "noise", True),  # sure, and too small to matter
    ([10, 10.4, 9.7, 10.2], [12.1, 11.8, 12.4, 12], "noise", False),  # 1 deal in 35 does as well
    ([10, 11], [40, 45, 50], "worse", False),
    ([10, 30], [40, 45, 50], "noise", False)])
def test_several_runs_a_side(before_ms, after_ms, change, tested):
    before, after = logs("a", *before_ms), logs("b", *after_ms)
    result = compare(*before, "--vs", *after)
    assert (result["change"], result["tested"]) == (change, tested)
    median = row(result["quantiles"], quantile="p50", change=change)
    assert median["after_runs"] == pytest.approx([ms * MS for ms in after_ms], rel=0.05)
    assert median["before"] == pytest.approx(sum(before_ms) / len(before_ms) * MS, rel=0.05)
    assert (median["p"] <= 0.01) == (change != "noise") if tested else median["p"] is None
    assert [run["file"] for run in result["before_runs"] + result["after_runs"]] == before + after
    assert result["before"] == result["before_runs"][0]


def test_several_runs_name_a_function_that_grew_a_little():
    def save(file, parse_ms):
        scene = scenes.Scene(S, ["main"])
        for start_ns in range(0, S, 50 * MS):
            scene.run(0, start_ns, start_ns + parse_ms * MS, "main;parse")
            scene.run(0, start_ns + parse_ms * MS, start_ns + 50 * MS, "main;render")
        return scene.save(file)

    before = [save(f"a{n}.db", ms) for n, ms in enumerate([10, 9, 10, 11, 10])]
    after = [save(f"b{n}.db", ms) for n, ms in enumerate([13, 14, 13, 12, 13])]
    # Options may stand anywhere.
    result = compare(*before, "--pid", ",".join(["4121"] * 10), "--vs", *after, "--to", "900ms")
    assert result["change"] == "moved"
    assert [one["symbol"] for one in result["symbols"]] == ["parse"]
    assert compare(before[0], after[0])["change"] == "noise"


def test_one_run_that_was_not_watched_spoils_its_side():
    blind = scenes.pausing(S)
    blind.db.executescript("DELETE FROM pause; DELETE FROM coverage WHERE source = 'pauses'")
    result = compare(scenes.pausing(S).save("a.db"), "--vs", scenes.pausing(S, MS).save("b.db"),
                     blind.save("c.db"))
    assert result["change"] == "unknown" and one_sided(result) == ["pauses"]


def test_pauses_that_were_not_watched_are_no_gain():
    scenes.pausing().save("a.db")
    scene = scenes.pausing()
    scene.db.executescript("DELETE FROM pause; DELETE FROM coverage WHERE source = 'pauses'")
    result = compare("a.db", scene.save("b.db"))
    stopped = row(result["kinds"], kind="stw")
    assert (stopped["after"], stopped["change"]) == (None, "unknown")
    assert result["change"] == "unknown"
    assert one_sided(result) == ["pauses"]
    assert compare("a.db", scenes.Scene(S, ["main"], []).save("empty.db"))["change"] == "unknown"


def test_a_kind_that_one_run_did_not_watch_and_the_other_never_had_spoils_no_curve():
    """As when an older recorder made one of them."""
    scenes.queueing().save("a.db")
    scene = scenes.Scene(4 * S, ["first", "second", "third"], scenes.SOURCES + ("throttle",))
    for thread in range(3):
        scene.run(thread, 0, 4 * S, "start;serve;parse")
    result = compare("a.db", scene.save("b.db"))
    assert row(result["kinds"], kind="throttle")["change"] == "unknown"
    assert row(result["curves"], curve="effective", window_ns=100 * MS)["change"] == "better"


def test_stalls_that_were_not_watched_are_no_gain():
    scenes.queueing().save("a.db")
    scene = scenes.queueing()
    scene.db.executescript("UPDATE sample SET wait = 0, address = NULL;"
                           "DELETE FROM coverage WHERE source = 'locks'")
    result = compare("a.db", scene.save("b.db"))
    assert (result["change"], result["symbols"]) == ("unknown", [])


@pytest.mark.parametrize("locked_ms, starved_ms, change", [
    (1, 0, "better"), (1, 5, "noise"), (0.1, 6, "noise"), (0.1, 2, "better")])
def test_a_gain_that_a_busier_host_could_explain_is_doubted(locked_ms, starved_ms, change):
    def save(file, locked_ns, starved_ns):
        scene = scenes.Scene(3 * S, ["main"])
        for start_ns in range(0, 3 * S, 10 * MS):
            scene.sleep(0, start_ns + 1, "main;lock_table", scenes.LOCK)
            scene.switch(0, start_ns + locked_ns, scenes.WOKEN)
            scene.run(0, start_ns + locked_ns + starved_ns + 1, start_ns + 10 * MS, "main;parse")
        return scene.save(file)

    files = save("a.db", 6 * MS, 0), save("b.db", int(locked_ms * MS), starved_ms * MS)
    result = compare(*files)
    waiting = row(result["kinds"], kind="lock")
    assert (result["change"], waiting["doubtful"]) == (change, change == "noise")
    assert warned(result) == ["crowding-differs"] * (starved_ms > 0)
    assert compare(*reversed(files))["change"] == {"better": "worse"}.get(change, change)


@pytest.mark.parametrize("state, change", [(scenes.PREEMPTED, "noise"), (scenes.RUNNING, "worse")])
def test_pauses_that_only_waited_for_a_cpu_are_no_loss(state, change):
    def save(file, more_ns):
        scene = scenes.Scene(3 * S, ["main"], scenes.SOURCES + ("pauses",))
        for start_ns in range(0, 3 * S, 100 * MS):
            end_ns = start_ns + 2 * MS + more_ns
            scene.pause(0, start_ns, start_ns, end_ns, "main;collect")
            scene.run(0, start_ns, start_ns + MS, "main;collect")
            scene.switch(0, start_ns + MS, state)
            scene.run(0, end_ns - MS + 1, start_ns + 100 * MS, "main;parse")
        return scene.save(file)

    assert compare(save("a.db", 0), save("b.db", 12 * MS))["change"] == change


@pytest.mark.parametrize("threads, change", [(1, "noise"), (4, "worse")])
def test_waiting_for_a_cpu_counts_only_behind_the_programs_own_threads(threads, change):
    """There is one CPU. A lone thread has it for a quarter of the time, and so has each of four."""
    def save(file, threads, turns):
        scene = scenes.Scene(3 * S, ["worker"] * threads)
        scene.db.execute("UPDATE processors SET count = 1")
        for thread in range(threads):
            scene.switch(thread, 0, scenes.PREEMPTED)
            for start_ns in range(thread * 5 * MS, 3 * S, turns * 5 * MS):
                scene.run(thread, start_ns + 2, start_ns + 5 * MS, "main;parse")
                scene.switch(thread, start_ns + 5 * MS, scenes.PREEMPTED)
        return scene.save(file)

    assert compare(save("a.db", 1, 1), save("b.db", threads, 4))["change"] == change


@pytest.mark.parametrize("stolen, others, change", [
    (0, 0, "moved"), (0.7, 0, "noise"), (0.7, 30, "moved")])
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

    result = compare(save("a.db", 0.9, 0), save("b.db", 0.2, stolen))
    assert result["change"] == change
    assert ("steal-differs" in warned(result)) == (change == "noise")


@pytest.mark.parametrize("locked_ms, change", [(75, "noise"), (5, "worse")])
def test_a_kind_of_time_is_weighed_against_all_the_others(locked_ms, change):
    """A sleeping lock's waiters also spend some time on a CPU, which varies with the host."""
    def save(file, spun_ms):
        Path(file).write_text("start_ms,duration_ms,kind,thread\n" + "".join(
            f"{ms},{locked_ms},lock,1\n{ms + 90},{spun_ms},spin,1\n" for ms in range(0, 6000, 100)))
        return file

    result = compare(save("a.csv", 0.5), save("b.csv", 2.5))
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
    assert {"names-differ", "processors-differ"} <= set(warned(compare("a.db", "b.db")))


def record_pool(count, *commands):
    """Records each command `count` times, in turns. Returns a list of files for each."""
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("a convoy needs two CPUs")
    pools = [[f"{n}-{run}.db" for run in range(count)] for n in range(len(commands))]
    for files in zip(*pools):
        for file, command in zip(files, commands):
            record("--", *command, output=file)
    return pools


@pytest.mark.full
@pytest.mark.speed
def test_a_real_convoy_against_its_fixed_twin_and_itself():
    # Holders that sleep keep the convoy steady, and need little of a busy machine's CPUs.
    convoy, fixed = record_pool(5, *(
        [build_c("convoy.c"), "mutex", "threads=3", f"locks={locks}", "inside=20000", "nap=1000",
         "ms=500"] for locks in (1, 3)))
    for sides in [*convoy, "--vs", *fixed], [convoy[0], fixed[0]]:
        waiting = row(compare(*sides)["kinds"], kind="lock")
        assert waiting["change"] == "better" and waiting["after"] < waiting["before"] / 10
    for pool in convoy, fixed:
        assert {compare(*pair)["change"] for pair in itertools.combinations(pool, 2)} == {"noise"}


@pytest.mark.full
@pytest.mark.speed
@pytest.mark.parametrize("lock", ["mutex", "ttas"])
def test_identical_runs_show_no_change_though_the_host_is_busy_in_some(lock, spawn):
    command = [build_c("convoy.c"), lock, "ms=1000"]
    [pool] = record_pool(8, command)
    hog = spawn(build_c("behaviours.c"), len(os.sched_getaffinity(0)), "parse:60000")
    for run in range(4):
        pool.append(f"crowded-{run}.db")
        record("--", *command, output=pool[-1])
    hog.kill()
    assert {compare(*pair)["change"] for pair in itertools.combinations(pool, 2)} == {"noise"}
    chance = random.Random(1)
    deals = [chance.sample(pool, 10) for _ in range(100)]
    # One in a hundred is expected, and over six has a chance under 1 in 10,000.
    assert sum(compare(*deal[:5], "--vs", *deal[5:])["change"] != "noise" for deal in deals) <= 6


def test_errors():
    scenes.steady().save("a.db")
    for status, words, arguments in [
            (2, "BEFORE AFTER", "a.db"),
            (2, "--vs", "a.db a.db a.db"),
            (2, "--vs", "a.db a.db --vs"),
            (2, "--vs", "--vs a.db a.db"),
            (2, "--vs", "a.db --vs a.db --vs a.db"),
            (2, "twice", "a.db ./a.db --vs a.db"),
            (2, "text, json", "a.db a.db --format csv"),
            (2, "one for each", "a.db a.db --pid 4121"),
            (1, "no process 7", "a.db a.db --pid 4121,7"),
            (1, "absent.db", "a.db absent.db")]:
        assert words in error_line(stallscope("compare", *arguments.split(), status=status))
