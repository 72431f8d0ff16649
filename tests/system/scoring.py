#!/usr/bin/python3 -B
"""Records the cases of planted.py, and judges their verdicts by what the clients measured.

Usage: tests/system/scoring.py record FOLDER [--runs N] [--lead S] [--engine perf] [--user] [PATTERN...]
       tests/system/scoring.py score FOLDER [-v] [PATTERN...]

A run is CASE.LOAD.N.db, with the client's figures in CASE.LOAD.N.json. A PATTERN is a regular
expression for CASE.LOAD. Recording needs root; --user then runs the recorder as an ordinary user.
"""
import argparse
import collections
import itertools
import json
import os
import re
import shutil
import signal
import tempfile
import time
from pathlib import Path

import noise
from harness import MS, ORDINARY_USER, S, analyze, query, spawner, start_recording
from planted import CASES, PEAK, Batch
from servers import running

SPIKE_NS = 20 * MS


def take(case, server, trouble, load, *arguments, lead_s=0.5, **options):
    """Records one run into out.db, and returns what the clients measured in it."""
    Path("out.db").unlink(missing_ok=True)
    rate = PEAK if load == "peak" else case.rate or server.rate
    with server.load(rate, case.connections, case.exchange) as measured, spawner() as spawn:
        noise.put_children_ahead(server.pid)
        recorder = start_recording(spawn, "-p", server.pid, *arguments, **options)
        time.sleep(lead_s)
        start_ns = time.monotonic_ns()
        own = trouble() or {}
        own["trouble"] = [start_ns, time.monotonic_ns()]
        time.sleep(0.4)
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(timeout=30) == 0, recorder.stderr.read()
    server.warm_up_s = 0.1
    (start_ns, end_ns), = query("SELECT start_ns, end_ns FROM recording")
    requests = sorted((one["end_ns"] - one["start_ns"], one["start_ns"])
                      for one in measured.requests + own.pop("requests", [])
                      if start_ns <= one["start_ns"] and one["end_ns"] <= end_ns)
    longest_ns, longest_start_ns = requests[-1] if requests else (0, None)
    return {**own, "count": len(requests), "rate": len(requests) * S // (end_ns - start_ns),
            "p50_ns": requests[len(requests) // 2][0] if requests else None,
            "longest_ns": longest_ns, "longest_start_ns": longest_start_ns}


def runs(name, loads, count, *arguments, **options):
    """Starts the case's server once. Each time that it yields, out.db is a new run."""
    case = CASES[name]
    with running(case.server) as server, case.prepare(server) as trouble:
        for load, _ in itertools.product(loads, range(count)):
            yield load, take(case, server, trouble, load, *arguments, **options)


def is_void(name, own):
    """Whether the client, and not stallscope, says that this is no run of its case."""
    case = CASES[name]
    if case.server is Batch:
        return False  # it has no client
    if not case.cause:
        # A stall may begin just after one request, and then the next waits for less than all of it.
        return own["longest_ns"] + S // max(own["rate"], 1) >= SPIKE_NS
    began, ended = own["trouble"]
    return own["longest_ns"] < SPIKE_NS or not (
        case.is_steady or began - own["longest_ns"] < own["longest_start_ns"] < ended)


def judge(name, report, own):
    """right, vague (the kind of cause, without its names), unknown, missed or wrong."""
    case, findings = CASES[name], report["findings"]
    if not case.cause:
        return "wrong" if findings or report.get("spikes") else "right"
    if not findings:
        return "missed"
    words = " ".join(f"{findings[0]['headline']} {findings[0]['detail'] or ''}".split())
    cause, *names = (re.search(pattern.format(**own), words) for pattern in (case.cause, *case.names))
    if cause:
        return "right" if all(names) else "vague"
    return "unknown" if re.search("unknown|unexplained", findings[0]["code"]) else "wrong"


def longest_spike_ns(report):
    return max((spike["end_ns"] - spike["start_ns"] for spike in report.get("spikes") or []), default=0)


def is_as_long(report, own):
    return abs(longest_spike_ns(report) - own["longest_ns"]) <= max(10 * MS, own["longest_ns"] / 10)


def passes(name, report, own):
    case, verdict = CASES[name], judge(name, report, own)
    # In a steady convoy all requests are alike, and none is a spike.
    return verdict == "right" and (case.cause in (None, "convoy") or is_as_long(report, own))


def record_runs(folder, is_wanted, options):
    arguments = ["--engine", options.engine] if options.engine else []
    user = ORDINARY_USER if options.user else {}
    folder.mkdir(parents=True, exist_ok=True)
    for name, case in CASES.items():
        if not (loads := [load for load in case.loads if is_wanted(f"{name}.{load}")]):
            continue
        with tempfile.TemporaryDirectory() as scratch, noise.ahead_of_others():
            os.chmod(scratch, 0o777)
            os.chdir(scratch)
            for load, own in runs(name, loads, options.runs, *arguments, lead_s=options.lead, **user):
                stem = folder / f"{name}.{load}.{len(list(folder.glob(f'{name}.{load}.*.json')))}"
                shutil.move("out.db", f"{stem}.db")
                Path(f"{stem}.json").write_text(json.dumps(own))
                print(f"{stem.name}: {own['rate']} a second, at worst {own['longest_ns'] / MS:.0f} ms", flush=True)
            os.chdir(folder)


def score_runs(folder, is_wanted, options):
    rows = collections.defaultdict(collections.Counter)
    for file in sorted(folder.glob("*.json")):
        name, load, _ = file.stem.split(".")
        if not is_wanted(f"{name}.{load}"):
            continue
        own, row = json.loads(file.read_text()), rows[f"{name}.{load}"]
        report = analyze(file=file.with_suffix(".db"))
        verdict = "void" if is_void(name, own) else judge(name, report, own)
        is_timed = verdict != "void" and bool(CASES[name].cause) and is_as_long(report, own)
        row.update({verdict: 1, "length": is_timed})
        if options.verbose > 1 or options.verbose and (verdict != "right" or CASES[name].cause and not is_timed):
            print(f"{file.stem}: {verdict}; spike {longest_spike_ns(report) / MS:.0f} ms, client "
                  f"{own['longest_ns'] / MS:.0f} ms;", *(one["code"] for one in report["findings"]))
            for finding in report["findings"][:1]:
                print("   ", finding["headline"], *(finding["detail"] or "").splitlines())
    columns = ["right", "vague", "unknown", "missed", "wrong", "void", "length"]
    print(f"{'':32}", *(f"{column:>7}" for column in columns))
    for title, row in [*rows.items(), ("all", sum(rows.values(), collections.Counter()))]:
        print(f"{title:32}", *(f"{row[column] or '.':>7}" for column in columns))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("verb", choices=["record", "score"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--lead", type=float, default=0.5, help="seconds of recording before the trouble")
    parser.add_argument("--engine")
    parser.add_argument("--user", action="store_true")
    parser.add_argument("-v", "--verbose", action="count", default=0, help="show misses; twice, every run")
    options = parser.parse_intermixed_args()
    act = record_runs if options.verb == "record" else score_runs
    act(options.folder.resolve(), re.compile("|".join(options.patterns)).search, options)


if __name__ == "__main__":
    main()
