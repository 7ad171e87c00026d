"""The conda environment that a build used: its packages, what they need, and their licences."""

import json
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# These packages come without their licence's text. The value is a package that has it.
LICENCE_LENDERS = {"libfreetype6": "freetype"} | dict.fromkeys(
    ["libgcc", "libgfortran5", "libgomp", "libstdcxx"], "ld_impl_linux-64"
)


class PackingError(Exception):
    pass


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    build: str
    licence: str
    url: str
    depends: list[str]
    files: list[str]
    cached: Path

    @staticmethod
    def read(file: Path) -> "Package":
        record = json.loads(file.read_text())
        return Package(
            **{key: record[key] for key in ("name", "version", "build", "url", "depends", "files")},
            licence=record.get("license", ""),
            cached=Path(record["link"]["source"]),
        )


class Environment:
    def __init__(self, prefix: Path, downloads: Path) -> None:
        self.prefix = prefix
        self.downloads = downloads
        self.packages = {each.name: each for each in map(Package.read, sorted(prefix.glob("conda-meta/*.json")))}

    def info(self, package: Package) -> Path:
        """The package's metadata, which is not installed. It is fetched again if the package cache was cleaned."""
        if (package.cached / "info").is_dir():
            return package.cached / "info"
        fetched = self.downloads / package.name
        if not fetched.exists():
            run("rattler-build", "package", "extract", package.url, "--dest", fetched)
        return fetched / "info"

    def linked_by(self, program: Path) -> set[str]:
        """The packages whose libraries the program names."""
        libraries = {f"lib/{name}" for name in run("patchelf", "--print-needed", program).split()}
        return {each.name for each in self.packages.values() if libraries.intersection(each.files)}

    def with_dependencies(self, names: Iterable[str]) -> list[Package]:
        found: set[str] = set()
        waiting = set(names)
        while waiting:
            found |= waiting
            needed = {spec.split()[0] for name in waiting for spec in self.packages[name].depends}
            waiting = (needed & self.packages.keys()) - found
        return [self.packages[name] for name in sorted(found)]

    def run_exports(self) -> set[str]:
        """What the packages ask of a program that is built against them, such as 'libzlib >=1.3.2,<2.0a0'."""
        specs: set[str] = set()
        for package in self.packages.values():
            if (file := self.info(package) / "run_exports.json").exists():
                exports = json.loads(file.read_text())
                specs.update(exports.get("weak", []), exports.get("strong", []))
        return specs

    def copy_licence(self, package: Package, folder: Path) -> None:
        texts = self.info(self.packages[LICENCE_LENDERS.get(package.name, package.name)]) / "licenses"
        if not texts.is_dir():
            raise PackingError(
                f"{package.name} has no licence file, so it cannot be passed on; name a package that has the text of "
                f"{package.licence} in LICENCE_LENDERS of tools/packaging/environment.py"
            )
        shutil.copytree(texts, folder / package.name, dirs_exist_ok=True)
