#!/usr/bin/python3 -B
"""Each version of each runtime, with a thread asleep at a place that the runtime has described.

Usage: tests/system/dumps.py [PATTERN]    takes the snapshots of tests/snapshots again
"""
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import CONDA, SOURCE, STALLSCOPE, WORKLOADS, need, spawner
from probing import read_until_ready
from toolchains import build_go, java_command, run

SNAPSHOTS = SOURCE / "tests" / "snapshots"
SNAPSHOT_TOOL = STALLSCOPE.parent / "tests" / "replay" / "snapshots"


def faulthandler_frames(text):
    return [[name.encode().decode("unicode_escape"), Path(file).name, int(line)]
            for file, line, name in re.findall(r'File "(.*)", line (\d+) in (.*)', text)]


def jstack_threads(java, pid):
    """By tid: its name and its frames. Those of the classes that the JVM makes have no lines."""
    threads = {}
    for block in run(Path(java).resolve().with_name("jstack"), pid).split("\n\n"):
        if head := re.match(r'"(.*)".* nid=(\w+)', block):
            frames = re.findall(r"\tat (\S+)\((?:\S+/)?(\w+\.java):(\d+)\)", block)
            threads[int(head[2], 0)] = head[1], [[name, file, int(line)] for name, file, line in frames]
    return threads


class Python:
    runtime = "cpython"

    def __init__(self, program):
        self.program = program

    def command(self):
        return [need(self.program), "-I", shutil.copy(WORKLOADS / "python_frames.py", ".")]

    def dump(self, printed, pid, tid):
        return faulthandler_frames(printed)

    @staticmethod
    def comparable(places):
        """Our (name, file, line), in the terms of the dump."""
        return [[re.split("[.:]", name)[-1], Path(file).name, line]
                for name, file, line in places if (file or "").endswith(".py")]


class Java:
    runtime = "jvm"

    def __init__(self, version):
        self.version = version

    def command(self):
        return java_command("Frames.java", "-Xbatch", version=self.version)

    def dump(self, printed, pid, tid):
        return jstack_threads(self.command()[0], pid)[tid][1]

    @staticmethod
    def comparable(places):
        return [[re.search(r"(\S+)\(", name)[1], Path(file).name, line]
                for name, file, line in places if (file or "").endswith(".java") and line]


class Node:
    runtime = "v8"

    def __init__(self, program):
        self.program = program

    def command(self):
        return [need(self.program), shutil.copy(WORKLOADS / "node_frames.js", ".")]

    def dump(self, printed, pid, tid):
        return [[Path(file).name, line] for file, line in json.loads(printed.splitlines()[0])]

    @staticmethod
    def comparable(places):
        found = [re.fullmatch(r"JS:.* (\S+):(\d+):\d+", name) for name, _, _ in places]
        return [[Path(one[1]).name, int(one[2])] for one in found if one and "JS:readSync " not in one[0]]


class Go:
    runtime = "go"

    def __init__(self, *build):
        self.build = build

    def command(self):
        return [build_go("go_locks.go", *self.build), "parked"]

    def dump(self, printed, pid, tid):
        return sorted(lock for lock, count in re.findall(r"lock (\w+) (\d+)", printed) for _ in range(int(count)))

    @staticmethod
    def comparable(places):
        return sorted(lock for lock, *_ in places)


# The first of each is the system's own.
PYTHONS = {"python": Python("/usr/bin/python3"),
           **{f"python{version}": Python(CONDA / f"python{version}" / "bin" / "python3")
              for version in ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "-nogil"]}}
JAVAS = {"jdk": Java(None), **{f"jdk{version}": Java(version) for version in [11, 20, 21, 22, 23, 24, 25]}}
NODES = {"node": Node("node"),
         **{f"node{version}": Node(CONDA / f"node{version}" / "bin" / "node") for version in [22, 24, 26]}}
GOS = {"go": Go("debian"), "go-current": Go("current"), "go-current-stripped": Go("current", "-ldflags=-s -w")}
VERSIONS = {**PYTHONS, **JAVAS, **NODES, **GOS}


def start_sleeper(spawn, version, **options):
    """The process, its thread and that one's thread pointer, and the runtime's dump of it."""
    target = spawn(*version.command(), stdin=subprocess.PIPE, **options)
    printed = read_until_ready(target)
    tid, pointer = map(int, re.search(r"^thread (\d+) (\d+)", printed, re.M).groups())
    return target, tid, pointer, version.dump(printed, target.pid, tid)


def read_snapshot(version, *arguments):
    rows = [line.split("\t") for line in run(SNAPSHOT_TOOL, *arguments).splitlines()]
    return version.comparable([(*row[:2], int(row[2])) if row[1:] else (*row, None, None) for row in rows])


def main():
    dumps_file = SNAPSHOTS / "dumps.json"
    dumps = json.loads(dumps_file.read_text()) if dumps_file.exists() else {}
    for name in filter(re.compile("".join(sys.argv[1:])).search, VERSIONS):
        with tempfile.TemporaryDirectory(prefix="stallscope-") as folder, spawner() as spawn:
            os.chdir(folder)
            target, tid, pointer, dumps[name] = start_sleeper(spawn, VERSIONS[name], env={"LANG": "C.UTF-8"})
            run(SNAPSHOT_TOOL, SNAPSHOTS / name, VERSIONS[name].runtime, target.pid, tid, pointer)
    lines = (f"{json.dumps(name)}: {json.dumps(dump)}" for name, dump in dumps.items())
    dumps_file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
