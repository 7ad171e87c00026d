"""Runs clang-tidy on the sources of the given build folders, skipping those that passed unchanged.

The sources that the build compiles as one batch are checked as one too, which is several times as fast. Their
text is pasted into one file, because some checks pass over whatever the main file only includes.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ["REELMARK_PREFIX"]) / "tidy-passed"
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


@dataclass
class Batch:
    sources: list[Path]
    flags: list[str]  # The compiler first, and neither the input nor the output.
    directory: str

    def precompiled_header(self) -> str | None:
        return next((flag for flag in self.flags if flag.endswith("cmake_pch.hxx")), None)


def flags_of(command: str) -> list[str]:
    # Targets differ in their optimisation, and must agree to share a precompiled header.
    flags = [flag for flag in shlex.split(command) if not flag.startswith("-O")]
    del flags[flags.index("-o") : flags.index("-c") + 2]
    # conda's GCC searches its own prefix without being told.
    return [*flags, "-idirafter", f"{Path(flags[0]).parent.parent}/include"]


def sources_of(file: Path, build: Path) -> list[Path]:
    if file.parent.name != "Unity":
        return [file]
    # Newer versions of CMake name a batch's sources from the batch's folder, the checkout or the build folder.
    places = [folder / name for name in INCLUDE.findall(file.read_text()) for folder in (file.parent, ROOT, build)]
    return [place.resolve() for place in places if place.exists()]


def batches_of(builds: list[Path], wanted: set[Path]) -> list[Batch]:
    """Each wanted source is in the first batch that compiles it."""
    batches, left = [], set(wanted)
    for build in builds:
        for entry in json.loads((build / "compile_commands.json").read_text()):
            if sources := [each for each in dict.fromkeys(sources_of(Path(entry["file"]), build)) if each in left]:
                batches.append(Batch(sources, flags_of(entry["command"]), entry["directory"]))
                left -= set(sources)
    return batches


def with_headers(source: Path, found: set[Path]) -> set[Path]:
    found.add(source)
    for name in INCLUDE.findall(source.read_text()):
        for folder in [source.parent, ROOT / "include", ROOT / "tests", ROOT / "src"]:
            if (header := (folder / name).resolve()).exists() and header not in found:
                with_headers(header, found)
    return found


def stamp_of(source: Path, flags: list[str]) -> Path:
    inputs = [flag.replace(str(ROOT), "") for flag in flags]
    inputs += [path.read_text() for path in sorted(with_headers(source, {ROOT / ".clang-tidy"}))]
    return PASSED / hashlib.sha256("\0".join(inputs).encode()).hexdigest()


def precompile(header: str, batch: Batch, output: Path) -> None:
    """Clang cannot read GCC's precompiled header, and with one of its own it checks a file three times as fast."""
    compiler, *flags = batch.flags
    del flags[flags.index(header) - 1 : flags.index(header) + 1]
    resources = subprocess.check_output(["clang", "-print-resource-dir"], text=True).strip()
    # Under GCC's name, as in clang-tidy, the driver finds GCC's own standard library.
    driver = [compiler, "-no-canonical-prefixes", "--no-default-config", "-resource-dir", resources]
    arguments = ["-w", "-fpch-instantiate-templates", "-x", "c++-header", header, "-o", str(output)]
    subprocess.run(driver + flags + arguments, executable="clang", check=True)


def paste(sources: list[Path], file: Path) -> list[str]:
    """Writes the sources into one file, and returns where each of its lines came from."""
    lines, origins = [], []
    for source in sources:
        for number, line in enumerate(source.read_text().split("\n"), start=1):
            if (include := INCLUDE.match(line)) and (beside := source.parent / include[1]).exists():
                line = line.replace(include[1], str(beside.resolve()), 1)
            lines.append(line)
            origins.append(f"{source}:{number}")
    file.write_text("\n".join(lines))
    return origins


def findings(batch: Batch, file: Path, precompiled: dict[str, Path]) -> str:
    """Empty if the batch is clean."""
    origins = paste(batch.sources, file)
    flags = list(batch.flags)
    if header := batch.precompiled_header():
        place = flags.index(header)
        flags[place - 1 : place + 1] = ["-include-pch", str(precompiled[header])]
    entry = {"directory": batch.directory, "file": str(file), "arguments": [*flags, "-c", str(file)]}
    (file.parent / "compile_commands.json").write_text(json.dumps([entry]))
    # Naming reads the configuration beside each declaration, and so leaves the libraries' headers alone.
    (file.parent / ".clang-tidy").write_text((ROOT / ".clang-tidy").read_text())
    run = subprocess.run(["clang-tidy", "--quiet", "-p", file.parent, file], capture_output=True, text=True)
    if run.returncode == 0:
        return ""
    text = run.stdout or run.stderr or f"clang-tidy failed on {batch.sources[0]} with status {run.returncode}"
    return re.sub(rf"{re.escape(str(file))}:(\d+)", lambda found: origins[int(found[1]) - 1], text)


def count_failures(batches: list[Batch], stamps: dict[Path, Path]) -> int:
    """The number of sources in batches with findings."""
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        shared = {header: batch for batch in batches if (header := batch.precompiled_header())}
        precompiled = {header: Path(scratch, f"{number}.pch") for number, header in enumerate(shared)}
        list(pool.map(precompile, shared, shared.values(), precompiled.values()))

        def failures(batch: Batch) -> int:
            if text := findings(batch, Path(tempfile.mkdtemp(dir=scratch), "batch.cpp"), precompiled):
                print(text, flush=True)
                return len(batch.sources)
            for source in batch.sources:
                stamps[source].touch()
            return 0

        return sum(pool.map(failures, batches))


def main() -> int:
    # Clang cannot read nvcc's flags, so .cu files are left out. The headers that they share with .cpp files are not.
    sources = {source for folder in ("docs", "src", "tests", "tools") for source in (ROOT / folder).rglob("*.cpp")}
    builds = [Path(build).resolve() for build in sys.argv[1:] if Path(build, "compile_commands.json").exists()]
    batches = batches_of(builds, sources)
    stamps = {source: stamp_of(source, batch.flags) for batch in batches for source in batch.sources}
    unbuilt = sorted(sources - stamps.keys())
    for source in unbuilt:
        print(f"clang-tidy: no configured build compiles {source.relative_to(ROOT)}, so it is not checked")

    PASSED.mkdir(exist_ok=True)
    for batch in batches:
        batch.sources = [source for source in batch.sources if not stamps[source].exists()]
    failed = count_failures([batch for batch in batches if batch.sources], stamps)
    print(f"clang-tidy: {len(stamps) - failed} of {len(sources)} files are clean")
    # A checkout without a CUDA build lacks a few commands. With every build configured, none may be missing.
    complete = not unbuilt or len(builds) < len(sys.argv[1:])
    return 0 if stamps and complete and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
