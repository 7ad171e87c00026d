"""Runs clang-tidy on the sources of the given build folders, skipping those that passed unchanged."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ["REELMARK_PREFIX"]) / "tidy-passed"


def compile_commands(builds: list[str]) -> dict[Path, dict[str, str]]:
    """Each source's first command, less GCC's precompiled header, which clang cannot read."""
    commands: dict[Path, dict[str, str]] = {}
    for build in builds:
        database = Path(build) / "compile_commands.json"
        if not database.exists():
            print(f"clang-tidy: {build} is not configured, so its own sources are skipped")
            continue
        for entry in json.loads(database.read_text()):
            source = Path(entry["file"])
            if any(source.is_relative_to(ROOT / folder) for folder in ["src", "tests", "tools"]):
                entry["command"] = re.sub(r"-include \S+cmake_pch\.hxx", "", entry["command"])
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


def passes(source: Path, command: str, database: str) -> bool:
    inputs = [command.replace(str(ROOT), "")]
    inputs += [path.read_text() for path in sorted(with_headers(source, {ROOT / ".clang-tidy"}))]
    stamp = PASSED / hashlib.sha256("\0".join(inputs).encode()).hexdigest()
    if stamp.exists():
        return True
    run = subprocess.run(["clang-tidy", "--quiet", "-p", database, source], capture_output=True, text=True)
    if run.returncode == 0:
        stamp.touch()
    else:
        print(run.stdout or run.stderr, flush=True)
    return run.returncode == 0


def main() -> int:
    commands = compile_commands(sys.argv[1:])
    PASSED.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        (Path(database) / "compile_commands.json").write_text(json.dumps(list(commands.values())))
        results = list(pool.map(lambda source: passes(source, commands[source]["command"], database), commands))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
