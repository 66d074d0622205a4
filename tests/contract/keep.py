#!/usr/bin/env python3
"""Keeps components built on a release's WIT, for tests/e2e/contract.rs to load into every later host.

    eval "$(.ci/tools)"; tests/contract/keep.py NAME [REVISION]

whole.wasm imports every function and exports every handler, and each handler logs its own name.
probe.wasm is tests/plugins/probe, as that release's SDK and today's compiler build it.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

# One page of names, one of zeros, and the rest for arguments, which are never freed.
PAGES, ZEROS, HEAP = 64, 1 << 16, 2 << 16

# What a dummy module has for each export, and what replaces it for the allocator.
FUNCTION = r"(\(func \(;{index};\) [^\n]*)\n\s+unreachable\n"
ALLOCATE = "global.get 0 global.get 0 local.get 3 i32.add i32.const 7 i32.add i32.const -8 i32.and global.set 0"


def run(*command: str | Path, cwd: Path) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def quoted(text: str) -> str:
    return '"' + "".join(f"\\{byte:02x}" for byte in text.encode()) + '"'


def brought_to_life(module: str, manifest: str) -> str:
    """Gives bodies to the functions of a dummy module, which would all trap."""
    [log] = re.findall(r'/runtime@[^"]*" "log" \(func \(;(\d+);\)', module)
    names = ""
    for export, index in re.findall(r'\(export "([^"]+)" \(func (\d+)\)\)', module):
        name = re.sub(r".*/|@[^|]*", "", export).replace("|", ".")
        body = f"i32.const 1 i32.const {len(names)} i32.const {len(name)} call {log}"
        names += name
        if export.endswith("realloc"):
            body = ALLOCATE
        elif re.search(rf"\(func \(;{index};\) [^\n]*\(result", module):
            body += f" i32.const {ZEROS}"
        module = re.sub(FUNCTION.format(index=index), rf"\1 {body}\n", module)
    added = f"(global (mut i32) (i32.const {HEAP})) (data (i32.const 0) {quoted(names)})"
    module = module.replace("(memory (;0;) 0)", f"(memory {PAGES}) {added}")
    return module.rstrip().removesuffix(")") + f'(@custom "lockpane-manifest" {quoted(manifest)}))'


def whole_contract(source: Path, work: Path) -> bytes:
    shutil.copytree(source / "wit", work / "world/deps/wit")
    [version] = re.findall(r"^package lockpane:plugin@(.*);", (source / "wit/plugin.wit").read_text(), re.M)
    world = f"package local:kept; world kept {{ include lockpane:plugin/plugin@{version}; }}"
    (work / "world/kept.wit").write_text(world)
    run("jco", "embed", "--dummy", "--wit", "world", "-o", "dummy.wasm", cwd=work)
    run("jco", "print", "dummy.wasm", "-o", "dummy.wat", cwd=work)
    # The probe asks for every capability.
    manifest = (source / "tests/plugins/probe/plugin.toml").read_text()
    (work / "live.wat").write_text(brought_to_life((work / "dummy.wat").read_text(), manifest))
    run("jco", "parse", "live.wat", "-o", "live.wasm", cwd=work)
    run("jco", "new", "live.wasm", "-o", "whole.wasm", cwd=work)
    return (work / "whole.wasm").read_bytes()


def probe(source: Path) -> bytes:
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target/contract")).absolute()
    # Panic messages would otherwise hold the paths of whoever ran this.
    libraries = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")).glob("registry/src/*")
    flags = "\x1f".join(f"--remap-path-prefix={folder}=library" for folder in libraries)
    build = ["build", "--locked", "--lib", "--profile=plugin", "--target=wasm32-wasip2", "--package=lockpane-probe"]
    settings = {"CARGO_ENCODED_RUSTFLAGS": flags, "CARGO_TARGET_DIR": str(target)}
    subprocess.run(["cargo", *build], cwd=source, env=os.environ | settings, check=True)
    return (target / "wasm32-wasip2/plugin/lockpane_probe.wasm").read_bytes()


def main(name: str, revision: str = "HEAD") -> None:
    kept = HERE / name
    if kept.exists():
        sys.exit(f"{kept} exists, and kept components are never replaced")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        run("git", "archive", "--prefix=source/", "--output", work / "source.tar", revision, cwd=ROOT)
        # With today's dates, or cargo would take an earlier build for this one.
        run("tar", "-xmf", "source.tar", cwd=work)
        components = {"whole.wasm": whole_contract(work / "source", work), "probe.wasm": probe(work / "source")}
    kept.mkdir()
    for file, component in components.items():
        (kept / file).write_bytes(component)
    print(kept)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
