"""Text that is not UTF-8 is never garbled in silence."""
import pytest
from harness import analyze
from importing import write
from results import warning_codes


@pytest.mark.parametrize("name", ["gc", "caf\u00e9", "\u4e2d", "\U0001f600"])
def test_letters_that_utf16_loses_are_warned_of(name):
    result = analyze(file=write(f"start_ms,duration_ms,cause\n1,2,{name}\n9,2,gc\n".encode("utf-16")))
    assert ("input.letters-lost" in warning_codes(result)) != name.isascii()
