"""Builds the workloads that are not C. Each function skips the test if its compiler is missing."""
import json
import os
import shutil
import subprocess
from pathlib import Path

from harness import CACHE, CONDA, WORKLOADS, cached, need

GO = {"debian": "/usr/bin/go", "current": CONDA / "go" / "bin" / "go"}
DOTNET_ROOT = CONDA / "dotnet" / "lib" / "dotnet"


def run(*command, **options):
    options = {"stdout": subprocess.PIPE, "text": True, "check": True, **options}
    return subprocess.run([str(word) for word in command], **options).stdout


def run_go(version, *arguments, **options):
    environment = {name: value for name, value in os.environ.items() if name != "GOROOT"}
    environment.update(GOCACHE=str(CACHE / "go-cache"), GOPATH=str(CACHE / "go-path"),
                       CGO_ENABLED="0", GOTOOLCHAIN="local", GOFLAGS="")
    return run(need(GO[version]), *arguments, env=environment, **options)


def go_root(version):
    return Path(run_go(version, "env", "GOROOT").strip())


def build_go(name, version="debian", *flags):
    source = WORKLOADS / name
    return cached(source.stem, [source, run_go(version, "version"), *flags],
                  lambda path: run_go(version, "build", *flags, "-o", path, source))


def go_mmu(version, trace, kinds, windows_ms):
    """Go's own MMU of a trace. `kinds` is "stw", or "all" for stw, assist and background."""
    root = go_root(version)
    collector = root / "src" / "internal" / "trace" / "gc.go"
    is_new = "MutatorUtilizationV2" in collector.read_text()
    source = WORKLOADS / ("go_mmu_new.go" if is_new else "go_mmu_old.go")

    def make(path):
        # Current Go never forgets that a goroutine was a mark worker, and counts it ever after.
        leaving = "// Stopped running while doing GC things.\n"
        mended = path.with_name("gc.go")
        mended.write_text(collector.read_text().replace(leaving, leaving + "delete(bgMark, g)\n"))
        files = {collector.parent / "oracle" / "main.go": source, collector: mended}
        overlay = path.with_name("overlay.json")
        overlay.write_text(json.dumps({"Replace": {str(a): str(b) for a, b in files.items()}}))
        run_go(version, "build", "-overlay", overlay, "-o", path, "internal/trace/oracle")

    oracle = cached("go_mmu", [source, run_go(version, "version")], make)
    return [float(line) for line in run(oracle, trace, kinds, *windows_ms).split()]


def build_ghc(name, *flags):
    source = WORKLOADS / name
    return cached(source.stem, [source, *flags],
                  lambda path: run(need("ghc"), "-O", "-rtsopts", *flags, "-outputdir", path.parent,
                                   "-o", path, source))


def java_command(name, *options, version=None):
    """For the system's JDK, or for that version of conda-forge's."""
    source = WORKLOADS / name
    java = need(CONDA / f"jdk{version}" / "bin" / "java" if version else "java")
    built = cached(source.stem + ".class", [source, 11],
                   lambda path: run(need("javac"), "--release", 11, "-d", path.parent, source))
    return [java, *options, "-cp", built.parent, source.stem]


def dotnet_command(name):
    """The compiler is run directly: `dotnet build` is slow, and wants the network."""
    source, dotnet = WORKLOADS / name, need(DOTNET_ROOT / "dotnet")

    def make(path):
        compiler = max(DOTNET_ROOT.glob("sdk/*/Roslyn/bincore/csc.dll"))
        pack = max(DOTNET_ROOT.glob("packs/Microsoft.NETCore.App.Ref/*"))
        run(dotnet, compiler, "-nologo", "-optimize", f"-out:{path}", source,
            *(f"-reference:{file}" for file in pack.glob("ref/*/*.dll")),
            env={**os.environ, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"})
        path.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
            "framework": {"name": "Microsoft.NETCore.App", "version": pack.name},
            "configProperties": {"System.Globalization.Invariant": True}}}))

    return [dotnet, cached(source.stem + ".dll", [source, dotnet], make)]


def erlang_command(name, *options):
    source = WORKLOADS / name
    built = cached(source.stem + ".beam", [source],
                   lambda path: run(need("erlc"), "-o", path.parent, source))
    return [need("erl"), *options, "-noshell", "-pa", built.parent, "-run", source.stem, "main"]


def build_ocaml(name):
    source = WORKLOADS / name

    def make(path):
        run(need("ocamlopt"), "-o", path, shutil.copy(source, path.parent))

    return cached(source.stem, [source], make)
