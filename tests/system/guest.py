"""Runs shell scripts on Debian's own kernel, in an emulated machine of either architecture.

tools/check --vm ARCH puts that architecture's packages under ROOT and builds the static binary. A test
marked `guest` runs only then; `guest("arm64")` names the architectures that it is for. Emulation is
some tens of times slower than hardware, and uneven: assert against what the workload measured.
"""
import functools
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from harness import CONDA, SOURCE, WORKLOADS, build_c, cached, need

MACHINES = {
    "x86_64": {"triplet": "x86_64-linux-gnu", "go": "amd64", "console": "ttyS0",
               "qemu": ["qemu-system-x86_64", "-M", "q35"], "cpu": "max"},
    # Without pauth-impdef, emulating pointer authentication takes most of the time.
    "arm64": {"triplet": "aarch64-linux-gnu", "go": "arm64", "console": "ttyAMA0",
              "qemu": ["qemu-system-aarch64", "-M", "virt"], "cpu": "max,pauth-impdef=on,sve=off"},
}
MODULES = ["virtio_pci", "virtio_blk", "tcp_diag", "unix_diag"]
# Options for a clock that counts instructions, so that a busy host makes the guest miss no timer. Its CPUs
# then take turns. It is for arm64: an x86-64 guest with two CPUs hangs under it.
STEADY_CLOCK = ["-icount", "shift=2,sleep=off"]
RESULT_BYTES = 1 << 30

# The results leave as a tar file on the disk.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin:/usr/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup
for module in /modules/*; do insmod $module; done
ip link set lo up
cd /out
sh -ex /script >log 2>&1
echo $? >status
tar -cf /dev/vda .
sync
poweroff -f
"""


class Guest:
    def __init__(self, arch):
        self.arch, self.machine = arch, MACHINES[arch]
        self.root = CONDA / f"guest-{arch}" / "root"
        self.stallscope = SOURCE / f"build-{arch}" / "stallscope"

    def build_c(self, name, *flags):
        """A file of tests/workloads, for the guest."""
        return build_c(name, *flags, compiler=f"{self.machine['triplet']}-gcc")

    def build_go(self, name, go="go"):
        def make(path):
            environment = {**os.environ, "GOARCH": self.machine["go"], "CGO_ENABLED": "0"}
            subprocess.run([need(go), "build", "-o", path, WORKLOADS / name], env=environment, check=True)

        return cached(Path(name).stem, [WORKLOADS / name, self.arch, go], make)

    @functools.cached_property
    def kernel(self):
        return max((self.root / "boot").glob("vmlinuz-*"))

    def modules(self, names):
        """Their files, each after those that it needs."""
        folder = self.root / "lib/modules" / self.kernel.name.removeprefix("vmlinuz-")
        files = {path.stem.replace("-", "_"): path for path in folder.rglob("*.ko")}

        def closure(name):
            path = files.get(name.replace("-", "_"))  # or it is built in
            needs = re.search(rb"\0depends=([\w,-]*)", path.read_bytes())[1].decode() if path else ""
            return [*(one for other in needs.split(",") if other for one in closure(other)), *filter(None, [path])]

        return list(dict.fromkeys(path for name in names for path in closure(name)))

    def libraries(self, program, found):
        """Adds the shared libraries that a program needs to `found`, by their places in the guest."""
        headers = subprocess.run(["readelf", "-dl", program], capture_output=True, text=True).stdout
        folders = [f"{top}/{self.machine['triplet']}" for top in ("lib", "usr/lib")]
        for name in re.findall(r"(?:\(NEEDED\).*\[|interpreter: /)(.*)\]", headers):
            source = next(path for folder in folders if (path := self.root / folder / Path(name).name).exists())
            place = name if "/" in name else f"{folders[0]}/{name}"
            if place not in found:
                found[place] = source
                self.libraries(source, found)

    def lay_out(self, tree, script, programs, files):
        placed = {"bin/busybox": self.root / "bin/busybox", "bin/stallscope": self.stallscope, **files}
        for program in programs:
            placed[f"bin/{Path(program).name}"] = program
            self.libraries(program, placed)
        placed.update({f"modules/{n:02}.ko": path for n, path in enumerate(self.modules(MODULES))})
        for folder in "proc", "sys", "dev", "tmp", "out", "etc":
            (tree / folder).mkdir(parents=True)
        for folder in "tmp", "out":
            (tree / folder).chmod(0o1777)
        for place, source in placed.items():
            (tree / place).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if Path(source).is_dir() else shutil.copy)(source, tree / place)
        (tree / "script").write_text(script)
        (tree / "init").write_text(INIT)
        (tree / "init").chmod(0o755)

    def run(self, script, out, programs=(), files={}, cpus=2, cpu=None, options=(), timeout=900):
        """Runs `script` as root with `sh -e`, in a folder whose files then appear in `out`, and returns that.

        `programs` are put in /bin with the libraries that they need; with none that needs any, the guest has
        no library. `files` maps places in the guest, with no leading slash, to files or folders.
        """
        out = Path(out).resolve()
        (out / "status").unlink(missing_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            tree, image, disk = (Path(scratch, name) for name in ("tree", "initrd", "disk"))
            self.lay_out(tree, script, programs, files)
            subprocess.run(f"find . | cpio --quiet -o -H newc -R 0:0 >{image}", shell=True, cwd=tree, check=True)
            with disk.open("wb") as file:
                file.truncate(RESULT_BYTES)
            qemu, *machine = self.machine["qemu"]
            console = subprocess.run(
                [need(qemu), *machine, "-accel", "tcg", "-cpu", cpu or self.machine["cpu"], "-smp", str(cpus),
                 "-m", "2G", "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
                 "-kernel", self.kernel, "-initrd", image, "-drive", f"file={disk},format=raw,if=virtio",
                 "-append", f"console={self.machine['console']} quiet panic=-1", *options],
                stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=timeout)
            with tarfile.open(disk) as results:
                results.extractall(out, [one for one in results if one.isfile() and ".." not in one.name])
        assert (out / "status").exists(), console.stdout + console.stderr
        assert (out / "status").read_text() == "0\n", (out / "log").read_text(errors="replace") + console.stdout
        return out


@pytest.fixture(scope="session")
def guest(pytestconfig):
    return Guest(pytestconfig.getoption("--vm"))
