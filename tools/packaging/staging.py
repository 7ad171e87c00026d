"""Installs a build into a folder that can be moved, and that names none of the builder's."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from environment import Environment, run

SOURCE = Path(__file__).resolve().parents[2]
LICENCES = "share/licenses"
# Libraries of headers alone, whose code is inside the program.
COMPILED_IN = [
    "cereal",
    "ffnvcodec-headers",
    "highfive",
    "inja",
    "libboost-headers",
    "nlohmann_json",
    "tomlplusplus",
]


@dataclass(frozen=True)
class Staged:
    name: str
    version: str
    variant: str
    folder: Path
    environment: Environment
    pins: list[str]
    linked: set[str]


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())


def blank_out_folders(binary: Path, prefix: Path, build: Path) -> None:
    """Assertions name their source files. The folders of those become './///', which moves no byte."""
    checkout = b"|".join(re.escape(os.fsencode(each)) for each in (SOURCE, os.path.relpath(SOURCE, build), build))
    folders = re.compile(
        rb"%b|(?:%b)(?=/(?:src|include)/[\w/.]+\.(?:[ch]pp|cxx|cuh?)\b)" % (re.escape(bytes(prefix)), checkout)
    )
    binary.write_bytes(folders.sub(lambda found: b".".ljust(len(found[0]), b"/"), binary.read_bytes()))


def stage(name: str, variant: str, build: Path, pins: list[str], work: Path) -> Staged:
    environment = Environment(Path((build / "environment").read_text().strip()), work / "downloads")
    folder = work / "staged"
    program = folder / "bin/reelmark"
    run(environment.prefix / "bin/cmake", "--install", build, "--prefix", folder)

    # An RPATH, unlike a RUNPATH, comes before the LD_LIBRARY_PATH that a cluster's modules set.
    run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib", program)
    for binary in [program, *folder.glob("lib/*.a")]:
        blank_out_folders(binary, environment.prefix, build)
    targets = folder / "lib/cmake/reelmark/reelmarkTargets.cmake"
    targets.write_text(targets.read_text().replace(str(environment.prefix), "${_IMPORT_PREFIX}"))

    for each in environment.packages.keys() & COMPILED_IN:
        environment.copy_licence(environment.packages[each], folder / LICENCES / "reelmark")

    cache = dict(re.findall(r"^(\w+):\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.MULTILINE))
    return Staged(
        name, cache["CMAKE_PROJECT_VERSION"], variant, folder, environment, pins, environment.linked_by(program)
    )
