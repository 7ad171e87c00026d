"""Packs a staged build as a conda package, in a folder that serves as a channel."""

import hashlib
import json
import shutil
from pathlib import Path

from environment import run
from staging import Staged, files_under

# The solver takes the highest number that the machine's driver allows.
BUILD_NUMBERS = {"cpu": 0, "cuda12": 100, "cuda": 200}


def requirements(staged: Staged) -> list[str]:
    """Each library is bounded by what its makers say is compatible, and by its pin in tools/environments."""
    packages = staged.environment.packages
    bounds = {name: [f">={packages[name].version}"] for name in staged.linked} | {"__glibc": []}
    if staged.variant != "cpu":  # The driver. Any of the toolkit's major version will do.
        bounds["__cuda"] = [f">={packages['cuda-version'].version.split('.')[0]}"]
    builds: dict[str, list[str]] = {}
    for name, *rest in map(str.split, sorted(staged.environment.run_exports())):
        if name in bounds and rest:
            bounds[name] += rest[0].split(",")
    for name, *rest in (pin.split("=") for pin in staged.pins):
        if name in bounds and rest:
            bounds[name].append(rest[0].removesuffix(".*") + ".*")
            builds[name] = rest[1:]
    return [" ".join([name, ",".join(dict.fromkeys(bounds[name])), *builds.get(name, [])]) for name in sorted(bounds)]


def content_hash(folder: Path, specs: list[str]) -> str:
    """Package managers cache by file name, so different builds of one version need different names."""
    digest = hashlib.sha256(json.dumps(specs).encode())
    for file in files_under(folder):
        digest.update(bytes(file.relative_to(folder)) + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:8]


def pack_conda(staged: Staged, work: Path, out: Path) -> Path:
    specs = requirements(staged)
    build = f"{staged.variant}_{content_hash(staged.folder, specs)}"
    recipe = {
        "package": {"name": staged.name, "version": staged.version},
        "source": {"path": str(staged.folder), "use_gitignore": False},
        "build": {
            "number": BUILD_NUMBERS[staged.variant],
            "string": build,
            "script": 'cp -a bin include lib share "$PREFIX"',
            "dynamic_linking": {"binary_relocation": False},
        },
        "requirements": {"run": specs},
        "about": {"summary": "A distributed batch evaluator for video models"},
    }
    (work / "recipe.yaml").write_text(json.dumps(recipe))  # JSON is YAML.
    channel = out / "channel"
    options = ["--no-include-recipe", "--package-format=conda:3", "--test=skip", "--log-style=plain"]
    run("rattler-build", "build", "--recipe", work / "recipe.yaml", "--output-dir", channel, *options)

    # The channel is for copying and sharing, but rattler-build leaves its work there and makes the package private.
    for folder in ("bld", "src_cache"):
        shutil.rmtree(channel / folder)
    (channel / "rattler-build-log.txt").unlink()
    package = channel / f"linux-64/{staged.name}-{staged.version}-{build}.conda"
    package.chmod(0o644)
    return package
