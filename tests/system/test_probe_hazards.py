"""Code that a careless probe would break, or would never fire in."""
import subprocess
from pathlib import Path

import pytest
from harness import analyze, build_c, error_line, need, record, variants
from noted import notes, subjects
from probing import assert_matches, own_calls, pause_rows

pytestmark = pytest.mark.root

needs_avx = pytest.mark.skipif(" avx " not in Path("/proc/cpuinfo").read_text(), reason="needs AVX")


def hazards():
    return build_c("pause_hazards.c")


@pytest.mark.timed
@variants("shape", [pytest.param("vector_first", marks=needs_avx),
                    pytest.param("vector_after", marks=needs_avx),
                    "lock_first", "prefixed_return", "tabled", "untyped"], quick=2)
def test_results_are_unchanged_and_every_call_is_found(shape):
    result = record("--pause", f"{shape}*", "--", hazards(), shape)
    assert_matches(pause_rows(), own_calls(result.stdout))


@pytest.mark.parametrize("symbol, says", [("prefixed_push", "first instruction"),
                                          ("tabled_table", "may be data")])
def test_what_cannot_be_probed_is_refused(symbol, says):
    assert says in error_line(record("--pause", symbol, "--", hazards(), "tabled", status=None))


def test_stale_usdt_note_is_not_probed():
    Path("mine.runtime").write_text("[runtime]\nname = mine\nsymbols = stale_note\n"
                                    "[pause a]\nbegin = usdt:hazards:stale\nend = work\n")
    record("--runtime", "mine.runtime", "--", hazards(), "stale_note")
    assert analyze()["pauses"] is None and "pause a" in subjects("runtime.not-used")


@pytest.mark.timed
def test_function_that_is_listed_twice_is_probed_once():
    Path("mine.runtime").write_text("[runtime]\nname = mine\n[pause a]\nfunction = tabled; table?\n")
    result = record("--runtime", "mine.runtime", "--", hazards(), "tabled")
    assert_matches(pause_rows(), own_calls(result.stdout))
    assert not notes("probes.unended") + notes("probes.cut-off")


def test_32_bit_program_is_not_decoded_as_64():
    # In 64-bit code, `mov ADDRESS, %eax` is four bytes longer, and the 0xc3 would be a `ret`.
    Path("narrow.s").write_text("""
        .globl _start
        _start: call collect; sub $0x90c39090, %ebx; setnz %bl; mov $1, %eax; int $0x80
        .type collect, @function
        collect: mov _start, %eax; nop; mov $0x90c39090, %ebx; ret
        .size collect, . - collect
    """)
    subprocess.run([need("gcc"), "-m32", "-nostdlib", "-static", "-o", "narrow", "narrow.s"], check=True)
    assert "x86-64" in error_line(record("--pause", "collect", "--", "./narrow", status=None))
