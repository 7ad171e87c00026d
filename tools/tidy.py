"""Runs clang-tidy on the sources of the given build folders, skipping those that passed unchanged."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ["REELMARK_PREFIX"]) / "tidy-passed"
GCC_HEADER = re.compile(r"-include (\S+cmake_pch\.hxx)")


def compile_commands(builds: list[str]) -> dict[Path, dict[str, str]]:
    """Each source's first command."""
    commands: dict[Path, dict[str, str]] = {}
    for build in builds:
        database = Path(build) / "compile_commands.json"
        if not database.exists():
            print(f"clang-tidy: {build} is not configured, so its own sources are skipped")
            continue
        for entry in json.loads(database.read_text()):
            source = Path(entry["file"])
            if any(source.is_relative_to(ROOT / folder) for folder in ["src", "tests", "tools"]):
                # conda's GCC searches its own prefix without being told.
                entry["command"] += f" -idirafter {Path(entry['command'].split()[0]).parent.parent}/include"
                commands.setdefault(source, entry)
    return commands


def with_headers(source: Path, found: set[Path]) -> set[Path]:
    found.add(source)
    for name in re.findall(r'#include "(.+)"', source.read_text()):
        for folder in [source.parent, ROOT / "include", ROOT / "tests"]:
            if (folder / name).exists() and folder / name not in found:
                with_headers(folder / name, found)
    return found


def stamp_of(source: Path, command: str) -> Path:
    inputs = [command.replace(str(ROOT), "")]
    inputs += [path.read_text() for path in sorted(with_headers(source, {ROOT / ".clang-tidy"}))]
    return PASSED / hashlib.sha256("\0".join(inputs).encode()).hexdigest()


def precompile(header: str, command: str, output: Path) -> None:
    """Clang cannot read GCC's precompiled header, and with one of its own it checks a file three times as fast."""
    compiler, *flags = shlex.split(GCC_HEADER.sub("", command))
    del flags[flags.index("-o") : flags.index("-c") + 2]
    resources = subprocess.check_output(["clang", "-print-resource-dir"], text=True).strip()
    # Under GCC's name, as in clang-tidy, the driver finds GCC's own standard library.
    driver = [compiler, "-no-canonical-prefixes", "--no-default-config", "-resource-dir", resources]
    arguments = ["-w", "-fpch-instantiate-templates", "-x", "c++-header", header, "-o", str(output)]
    subprocess.run(driver + flags + arguments, executable="clang", check=True)


def write_database(entries: list[dict[str, str]], folder: Path) -> None:
    precompiled: dict[str, Path] = {}
    for entry in entries:
        if found := GCC_HEADER.search(entry["command"]):
            if found[1] not in precompiled:
                precompiled[found[1]] = folder / f"{len(precompiled)}.pch"
                precompile(found[1], entry["command"], precompiled[found[1]])
            entry["command"] = entry["command"].replace(found[0], f"-include-pch {precompiled[found[1]]}")
    (folder / "compile_commands.json").write_text(json.dumps(entries))


def passes(source: Path, stamp: Path, database: str) -> bool:
    run = subprocess.run(["clang-tidy", "--quiet", "-p", database, source], capture_output=True, text=True)
    if run.returncode == 0:
        stamp.touch()
    else:
        print(run.stdout or run.stderr, flush=True)
    return run.returncode == 0


def main() -> int:
    commands = compile_commands(sys.argv[1:])
    PASSED.mkdir(exist_ok=True)
    stamps = {source: stamp_of(source, entry["command"]) for source, entry in commands.items()}
    due = [source for source, stamp in stamps.items() if not stamp.exists()]
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        write_database([commands[source] for source in due], Path(database))
        failed = list(pool.map(lambda source: passes(source, stamps[source], database), due)).count(False)
    print(f"clang-tidy: {len(commands) - failed} of {len(commands)} files are clean")
    return 0 if commands and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
