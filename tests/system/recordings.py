#!/usr/bin/python3 -B
"""The stored recordings of tests/recordings, and how each is made.

Usage: tests/system/recordings.py remake [NAME...]   records them again, as root, and pins them
       tests/system/recordings.py pin [NAME...]      pins today's results of the same recordings

NAME.db.xz is the recording. NAME.json holds what the workload measured of itself, and the pinned
result. Read the difference that `pin` makes, and run test_verdicts.py after either.
"""
import contextlib
import functools
import json
import lzma
import os
import re
import sqlite3
import sys
import tempfile
from pathlib import Path

import pytest

import convoys
import harness
import incidents
import noise
import probing
import scoring
import test_attribution
import test_frozen
import test_go_ghc
import test_healthy
import test_jvm
import test_knee
import test_off_cpu
import test_pause_hangs
import test_stragglers
from harness import (MS, ONE_CPU, ORDINARY_USER, SOURCE, WORKLOADS, analyze, build_c, json_lines, need,
                     record, spawner, start_recording)
from servers import SERVERS, running
from toolchains import build_ghc, build_go, dotnet_command, erlang_command, go_mmu

FOLDER = SOURCE / "tests" / "recordings"
# Each records into out.db, and returns what its workload, runtime or client measured.
MAKERS = {}


def maker(names):
    """Registers a function under each name of a dictionary, whose values are its arguments."""
    def register(make):
        MAKERS.update({name: functools.partial(make, *values) for name, values in names.items()})
    return register


def run(*arguments, **options):
    return json_lines(record(*arguments, **options).stdout)


def crowd(spawn, count):
    for _ in range(count):
        spawn(*ONE_CPU, build_c("off_cpu.c"), "burn", 60_000)


@maker({"ghc-unsafe-call": ["unsafe"], "ghc-safe-call": ["safe"]})
def foreign_calls(safety, spawn):
    return test_attribution.record_ghc(safety, "-N2")


@maker({"go-growing-heap": ["growing", 600], "go-steady-heap": ["steady", 400]})
def heap(mode, megabytes, spawn):
    # At the rates to which the budget may fall, a sampled curve has no window of 50 ms.
    record("-F", 999, "--", build_go("go_grow.go", "current"), mode, megabytes, env=test_attribution.TWO_PROCESSORS)


@maker({"growing-list": [[2.5]], "short-list": [[1, "--healthy"]]})
def growing_list(arguments, spawn):
    # At the rates to which the budget may fall, one hold cannot be told from the next.
    record("-F", 999, "--", convoys.growing_list(), *arguments)


@maker({"pool-retrying": ["retry"], "pool-waiting": ["wait"]})
def pool(mode, spawn):
    return test_knee.serve(mode)


@maker({"mmap-contention": [4, "parse:1000 mmap:1200"], "steady-work": [1, "parse:2000"]})
def behaviours(threads, steps, spawn):
    return run("--", build_c("behaviours.c"), threads, *steps.split())


@maker({"parking": [{}], "parking-without-root": [ORDINARY_USER]})
def parking(user, spawn):
    return run("--pause", "collect", "--sync", "wait_for_threads", "--budget", "off", "--",
               build_c("pause_parking.c"), "broadcast", test_stragglers.PAUSES, 2000, **user)


@maker({"late-thread": []})
def quick_start(spawn):
    record("--pause", "collect", "--sync", "wait_for_threads", "--",
           build_c(SOURCE / "examples" / "late_thread.c"))


@maker({"jvm-counted-loop": []})
def counted_loop(spawn):
    record("--", *test_jvm.java("-XX:+UseSerialGC"), "late", 1500, status=7)


@maker({"pause-shares": [0, "spinning", 20, 30_000], "pause-preempted": [3, "alone", 5, 40_000]})
def pause_shares(hogs, mode, count, pause_us, spawn):
    crowd(spawn, hogs)
    return test_attribution.record_pauses(mode, count, pause_us, prefix=ONE_CPU if hogs else ())


@maker({"pause-hang": []})
def hang(spawn):
    target = test_pause_hangs.start(spawn, build_c("pause_hang.c"), "sync")
    return test_pause_hangs.record_hang(spawn, target, "throughout", *test_pause_hangs.OPTIONS)


@maker({"frozen-process": [None], "frozen-thread": [slice(2, 3)]})
def freeze(held, spawn):
    target = test_frozen.start_target(spawn, "serve", 3, 10**5, threads=4)
    hold = (test_frozen.by_debugger(target.pid, test_frozen.threads_of(target.pid)[held]) if held
            else test_frozen.by_signal(target.pid))
    return test_frozen.record_a_freeze(start_recording(spawn, "-p", target.pid), hold)


@maker({"quota-reached": [10_000], "quota-not-reached": [100_000]})
def quota(quota_us, spawn):
    with test_off_cpu.quota_cgroup() as limit:
        return run("--", *limit(quota_us), build_c("off_cpu.c"), "burn", 200)


@maker({"beside-a-hog": []})
def beside_a_hog(spawn):
    crowd(spawn, 1)
    return run("--", *ONE_CPU, build_c("off_cpu.c"), "burn", 400)


@maker({"mutex-held-asleep": []})
def sleeping_holder(spawn):
    return run("--", convoys.build("convoy.c"), "mutex", "inside=1000", "nap=3000", "ms=500")[0]


@maker({"dotnet-spin-lock": []})
def dotnet_convoy(spawn):
    record("--", *dotnet_command("Contention.cs"), "spin", 1500)


def serve(server):
    (_, latencies), = test_healthy.record_under_load(server, 1)
    os.rename("0.db", "out.db")
    return {"requests": len(latencies), "longest_ns": max(latencies),
            "served_well": test_healthy.is_healthy(latencies)}


@maker({f"healthy-{name}": [name] for name in SERVERS if name != "python"})
def healthy_server(name, spawn):
    with running(name) as server:
        client = serve(server)
    noise.skip_if(not client["served_well"], f"a request took {client['longest_ns'] // MS} ms")
    return client


@maker({"crowded-redis": []})
def crowded_server(spawn):
    with running("redis", prefix=[*ONE_CPU, "nice", "-n", 19]) as server:
        crowd(spawn, 2)
        return serve(server)


@maker({"pauses-go": []})
def go_pauses(spawn):
    record("--", test_go_ghc.go_collect("current"), "churn", 900, "go.trace")
    return go_mmu("current", "go.trace", "stw", test_go_ghc.WINDOWS_MS)


@maker({"pauses-ghc": []})
def ghc_pauses(spawn):
    return test_go_ghc.run_ghc(build_ghc("GhcCollect.hs", "-threaded"), "-N2")


@maker({"pauses-jvm": []})
def jvm_pauses(spawn):
    probing.run_workload(spawn, "attached", [*test_jvm.java(test_jvm.LOG), "churn", 600])
    logged = test_jvm.logged_safepoints()
    return {"count": len(logged), "total_ns": sum(ns for _, ns in logged)}


@maker({"pauses-dotnet": []})
def dotnet_pauses(spawn):
    environment = {**os.environ, "DOTNET_GCgen0size": "400000", "DOTNET_gcConcurrent": "0"}
    command = [*dotnet_command("Suspensions.cs"), "churn", 600]
    return json_lines(probing.run_workload(spawn, "attached", command, env=environment))[0]


@maker({"pauses-node": []})
def node_pauses(spawn):
    command = [need("node"), "--trace-gc", WORKLOADS / "node_collect.js", "main", 600]
    log = probing.run_workload(spawn, "attached", command, source="thread-pauses")
    logged = probing.v8_collections(log)
    return {"count": len(logged), "total_ns": round(sum(logged))}


@maker({"pauses-cpython": []})
def cpython_pauses(spawn):
    command = [need("/usr/bin/python3"), WORKLOADS / "python_collect.py", 1_400_000]
    return json_lines(probing.run_workload(spawn, "attached", command))[0]


@maker({"pauses-erlang": []})
def erlang_collections(spawn):
    record("--", *erlang_command("beam_load.erl", "+S", "2:2"), "garbage", 700, status=7)


# These are made by the bpf engine too. All the others are the perf engine's.
MAKERS.update({f"bpf-{name}": MAKERS[name] for name in [*incidents.CHECKS, "healthy-memcached", "healthy-postgresql"]})

PLANTED = {f"bpf-{name}": (name, load) for name, load in [
    ("postgresql-idle-holder", "peak"), ("shop-file-lock", "moderate"), ("shop-mmap-lock", "moderate"),
    ("redis-keys", "moderate"), ("redis-fsync", "moderate"), ("nginx-log-pipe", "moderate"),
    ("node-exec-sync", "moderate")]}


@maker(PLANTED)
def planted_stall(name, load, spawn):
    (_, own), = scoring.runs(name, [load], 1)
    noise.skip_if(scoring.is_void(name, own), "its client did not see the stall")
    return own


# The folders of an absolute path, unless they are the same on any machine.
OWN_FOLDERS = re.compile(r"(?<![\w.)\]*/])/(?!(?:usr|lib|proc|sys|dev|app)/)(?:[\w.@+~-]+/)+")
HOST, KERNEL, STRANGER = "example", "Linux x86_64", "other"


def text_columns(db):
    return db.execute("SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c "
                      "WHERE t.type = 'table' AND c.type = 'TEXT'").fetchall()


def scrub(file):
    """Takes out the host, its own paths, and the names of its other processes."""
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.create_function("moved", 1, lambda text: text and re.sub(
            r"stallscope-test-\d+", "app", OWN_FOLDERS.sub("/app/", text)))
        for table, column in text_columns(db):
            db.execute(f"UPDATE {table} SET {column} = moved({column})")
        db.execute("UPDATE recording SET host = ?, kernel = ?", [HOST, KERNEL])
        db.execute("UPDATE series SET detail = ? || id WHERE name = 'other.cpu'", [STRANGER])
        db.execute("UPDATE outsider SET name = ? || id, pid = NULL, cgroup = NULL", [STRANGER])
        db.execute("VACUUM")


def unpack(name):
    """Writes the recording as out.db, and returns its JSON file."""
    Path("out.db").write_bytes(lzma.decompress((FOLDER / f"{name}.db.xz").read_bytes()))
    return json.loads((FOLDER / f"{name}.json").read_text())


def pinned(report):
    """What must not change unnoticed: codes and figures, and no sentence."""
    def only(entry, keys):
        return entry and {key: entry[key] for key in keys.split()}

    recording = report["recording"]
    return {
        "findings": [only(one, "code pids tid evidence cost_ns start_ns end_ns stack figures")
                     for one in report["findings"]],
        "examined": recording["examined_codes"],
        "unexamined": [gap["code"] for gap in recording["unexamined"]],
        "warnings": [warning["code"] for warning in recording["warning_details"]],
        "pauses": only(report["pauses"], "evidence count total_ns p50_ns max_ns sync_ns starved_ns spin_ns"),
        "stalls": {kind: [stall["total_ns"], stall["longest_ns"]]
                   for kind, stall in (report["stalls"] or {}).items()},
        "mmu": {curve["name"]: [point["mmu"] for point in curve["points"][::3]]
                for curve in report["mmu"]["curves"]},
        "phases": [phase["start_ns"] for phase in report["phases"] or []],
        "memory": report["memory"] and report["memory"]["verdict"],
    }


def pin(name, own):
    """Gives each part a line, so that a difference shows what moved."""
    lines = [f" {json.dumps(key)}: {json.dumps(value)}"
             for key, value in {"own": own, **pinned(analyze("--top", 5))}.items()]
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def remake(name):
    harness.ENGINE = "bpf" if name.startswith("bpf-") else "perf"
    with noise.ahead_of_others(), spawner() as spawn:
        own = MAKERS[name](spawn)
    scrub("out.db")
    (FOLDER / f"{name}.db.xz").write_bytes(lzma.compress(Path("out.db").read_bytes()))
    pin(name, own)


def main(verb="", *names):
    if verb not in ("remake", "pin") or set(names) - set(MAKERS):
        sys.exit(f"{__doc__}\nThe names: {' '.join(MAKERS)}")
    if verb == "remake" and os.geteuid() != 0:
        sys.exit("remake needs root")
    left = []
    for name in names or MAKERS:
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o777)
            os.chdir(folder)
            try:
                remake(name) if verb == "remake" else pin(name, unpack(name)["own"])
                print(f"{name}:", *(one["code"] for one in analyze()["findings"]), flush=True)
            except pytest.skip.Exception as reason:
                left.append(f"{name} is left as it was: {reason.msg}")
    sys.exit("\n".join(left) or 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
