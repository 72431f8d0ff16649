"""Erlang with no flags: it has no pauses, and its collections are sampled."""
import itertools
import subprocess
import time
from pathlib import Path

import pytest
from harness import analyze, need, query, record, start_recording, wait_until
from noted import notes, subjects
from probing import perf_map, read_until_ready, release, start_waiting
from results import hot_symbols
from toolchains import erlang_command, run


@pytest.mark.timed
def test_collections_are_sampled_and_functions_named():
    record("--", *erlang_command("beam_load.erl", "+S", "3:3"), "garbage", 700, status=7)
    report = analyze()
    assert (report["recording"]["runtime"], report["recording"]["processors"]) == ("erlang", 3)
    assert report["pauses"] is None and notes("pauses.nothing-to-probe")
    assert report["stalls"]["local-gc"]["evidence"] == "sampled"
    assert report["stalls"]["local-gc"]["total_ns"] > 0
    assert "beam_load:make_garbage/2" in hot_symbols(report)
    assert not perf_map(report["recording"]["pid"]).exists()


@pytest.mark.full
def test_functions_are_named_when_attached(spawn):
    target = start_waiting(spawn, *erlang_command("beam_load.erl"), "garbage", 60_000)
    release(target)
    record("--no-ask", "-p", target.pid, "--duration", "300ms")
    assert "beam_load:make_garbage/2" in hot_symbols(analyze())
    assert "note callers" in subjects("runtime.note")


def start_replacing(spawn):
    """Runs a module for each line that it is sent, each where the one before lay."""
    for name in "xyz":
        Path(f"{name}.erl").write_text(f"-module({name}).\n-export([count/1]).\n"
                                       "count(0) -> ok;\ncount(N) -> count(N - 1).\n")
    run(need("erlc"), "x.erl", "y.erl", "z.erl")
    target = spawn(need("erl"), "-noshell", "-eval", """
        [begin io:get_line("ready\\n"), [{code:delete(Old), code:purge(Old)} || Old <- [x, y]],
               timer:sleep(50), M:count(N) end || {M, N} <- [{x, 50000000}, {y, 50000000}, {z, -1}]].
        """, stdin=subprocess.PIPE)
    read_until_ready(target)
    return target


def modules_in_turn():
    names = query("SELECT function FROM samples WHERE function GLOB '?:count/1' ORDER BY time_ns")
    return "".join(name[0] for (name,), _ in itertools.groupby(names))


@pytest.mark.full
def test_module_that_takes_the_place_of_a_purged_one_has_its_own_names(spawn):
    target = start_replacing(spawn)
    start_recording(spawn, "-p", target.pid)
    for _ in "xy":
        release(target)
        read_until_ready(target)
        now_ns = time.monotonic_ns()
        wait_until(lambda: query("SELECT end_ns > ? FROM recording", now_ns)[0][0], "its samples")
    release(target)
    wait_until(lambda: modules_in_turn() == "xyz", "the three names", timeout_s=10)


@pytest.mark.full
def test_modules_that_were_purged_before_the_attach_give_no_names(spawn):
    target = start_replacing(spawn)
    for _ in "xy":
        release(target)
        read_until_ready(target)
    release(target)
    record("-p", target.pid, "--duration", "400ms")
    assert modules_in_turn() == "z"
