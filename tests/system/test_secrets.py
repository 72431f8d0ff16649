"""What is made to be passed on names only the program, unless it is asked for more."""
import gzip
import json
from pathlib import Path

import pytest
from harness import analyze, record, stallscope

SECRET = "hunter2"
WITH_A_PLACE = [["report", "-o", "out.html"], ["plot", "-o", "out.svg"],
                ["plot", "--kind", "timeline", "-o", "out.svg"],
                ["export", "--as", "trace", "-o", "out.json"], ["export", "--as", "pprof", "-o", "out.gz"]]
WITHOUT = [["export", "--as", "folded", "-o", "out.txt"], ["export", "--as", "csv", "-o", "out.csv"]]
WORK = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"


def written(command, *files):
    stallscope(*command, *files)
    content = Path(command[-1]).read_bytes()
    return (gzip.decompress(content) if command[-1].endswith(".gz") else content).decode("latin-1")


def test_a_command_and_its_child():
    record("--", "env", f"TOKEN={SECRET}", "sh", "-c", f"sh -c '{WORK}' --password={SECRET}; true")
    assert SECRET in analyze()["recording"]["subject"]
    for command in WITH_A_PLACE + WITHOUT:
        assert SECRET not in written(command, "out.db"), command
        assert (SECRET in written(command, "out.db", "--with-command-line")) == (command in WITH_A_PLACE)
    for command in WITH_A_PLACE[:3]:
        assert SECRET not in written(command, "out.db", "out.db"), command
    assert json.loads(written(WITH_A_PLACE[3], "out.db"))["otherData"]["subject"] == "env"


def test_a_program_that_has_rewritten_its_first_word(spawn):
    target = spawn(f"postgres://app:{SECRET}@db", "-c", "echo; while :; do :; done", executable="sh")
    target.stdout.readline()
    record("-p", target.pid, "--duration", "100ms")
    assert SECRET in analyze()["recording"]["subject"]
    for command in WITH_A_PLACE + WITHOUT:
        assert SECRET not in written(command, "out.db"), command


@pytest.mark.parametrize("file", ["pauses.csv", "out.db"])
def test_the_lines_of_an_import_that_could_not_be_read(file):
    Path("pauses.csv").write_text(f"start_s,end_s\n1,1.5\n+ java -Dpassword={SECRET} Api\n3,3.5\n")
    assert SECRET in stallscope("import", "pauses.csv", "-o", "out.db").stderr
    page = written(WITH_A_PLACE[0], file)
    assert SECRET not in page and "1 line could not be read, and was left out." in page
    assert "pauses.csv" in page and SECRET not in written(WITH_A_PLACE[3], file)
    assert SECRET in written(WITH_A_PLACE[0], file, "--with-command-line")
