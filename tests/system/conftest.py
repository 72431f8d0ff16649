"""Options and fixtures for the system tests; harness.py has the helpers."""
import os
import shutil
import signal
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest

import noise
from harness import spawner

pytest_plugins = ["browser", "guest"]

LEFT_OUT = pytest.StashKey()


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="add the long tests")
    parser.addoption("--vm", choices=["x86_64", "arm64"], help="run only the tests in a guest of this kind")


def pytest_configure(config):
    # Under nohup or in the background these are ignored, and all that the tests start would be deaf too.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    os.environ["G_DEBUG"] = "fatal-criticals"  # a broken precondition must fail its test
    for marker in ["timed: needs the CPUs to itself, so tools/check runs nothing beside it",
                   "full: a soak, a variant or a test of accuracy, for --full; it counts as timed",
                   "speed: needs a recorder that no sanitizer slows; it counts as timed",
                   "guest(*architectures): runs in an emulated machine, with --vm alone",
                   "root: needs root"]:
        config.addinivalue_line("markers", marker)


def pytest_make_parametrize_id(val, argname):
    """A file's content makes no name, and workers must agree on names though it may hold a time."""
    return argname if isinstance(val, (str, bytes)) and len(val) > 200 else None


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(config, items):
    def is_wanted(item, vm=config.getoption("--vm")):
        marker = item.get_closest_marker("guest")
        return vm in (marker.args or [vm]) if marker and vm else not marker and not vm

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)
    for item in items:
        if item.get_closest_marker("full") or item.get_closest_marker("speed"):
            item.add_marker("timed")
    if not config.getoption("--full"):
        config.stash[LEFT_OUT] = [item for item in items if item.get_closest_marker("full")]
        config.hook.pytest_deselected(items=config.stash[LEFT_OUT])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_terminal_summary(terminalreporter, config):
    if left_out := config.stash.get(LEFT_OUT, []):
        terminalreporter.write_line(f"{len(left_out)} more tests run only with --full")


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")
    if item.get_closest_marker("speed") and os.environ.get("STALLSCOPE_SANITIZED"):
        pytest.skip("needs a recorder that no sanitizer slows")


@pytest.fixture(autouse=True)
def priority(request):
    with noise.ahead_of_others() if request.node.get_closest_marker("timed") else nullcontext():
        yield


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
    """Starts processes that end when the test does."""
    with spawner() as start:
        yield start
