"""Options and fixtures for the system tests; harness.py has the helpers."""
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="add the long tests")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: a soak or repeated run, for tools/check --full")
    config.addinivalue_line("markers", "root: needs root")
    config.addinivalue_line("markers", "speed: needs a recorder that no sanitizer slows")


def pytest_collection_modifyitems(config, items):
    left_out = set() if config.getoption("--full") else {"full"}
    if os.environ.get("STALLSCOPE_SANITIZED"):
        left_out.add("speed")
    dropped = [item for item in items if left_out & {mark.name for mark in item.iter_markers()}]
    config.hook.pytest_deselected(items=dropped)
    items[:] = [item for item in items if item not in dropped]


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture(autouse=True)
def folder(monkeypatch):
    """Each test runs in an empty folder of its own, which an ordinary user may write too."""
    path = Path(tempfile.mkdtemp(prefix="stallscope-test-"))
    path.chmod(0o777)
    monkeypatch.chdir(path)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def spawn():
    """Starts processes, with stdout as a pipe by default, and ends them when the test does."""
    started = []

    def start(*command, **options):
        options = {"stdout": subprocess.PIPE, "text": True, **options}
        started.append(subprocess.Popen([str(word) for word in command], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        for stream in filter(None, [process.stdout, process.stderr]):
            stream.close()
