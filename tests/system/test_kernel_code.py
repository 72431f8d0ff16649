"""Code that the kernel gains while it is recorded."""
import re
import subprocess
from pathlib import Path

import pytest
from harness import build_c
from recorded_stacks import attach, finish, samples

pytestmark = pytest.mark.root


@pytest.mark.full
def test_each_bpf_program_has_its_own_name_or_none(spawn):
    compiles = Path("/proc/sys/net/core/bpf_jit_enable")
    if not compiles.exists() or compiles.read_text() == "0\n":
        pytest.skip("BPF is not compiled here")
    target = spawn(build_c("kernel_code.c"), stdin=subprocess.PIPE)
    if target.stdout.readline() == "refused\n":
        pytest.skip("the kernel refuses BPF programs")
    finish(target, attach(spawn, target.pid))
    found = samples()

    def programs(caller):
        leaves = [sample.kernel[0] for sample in found if caller in sample.names and sample.kernel]
        assert len(leaves) >= 20
        return set(re.findall(r"bpf_prog_[0-9a-f]{16}_(early|late|last)\b", " ".join(leaves)))

    assert [programs(f"run_{name}") for name in ["early", "late", "last", "classic"]] == \
        [{"early"}, {"late"}, {"last"}, set()]
