"""What the tests of the packages share. They run with `python3 -m unittest discover tests/packaging`."""

import atexit
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ.get("REELMARK_BUILD", ROOT / "build"))


def attempt(*command: str | Path, cwd: Path = ROOT, **variables: str) -> subprocess.CompletedProcess[str]:
    variables = os.environ | {"REELMARK_ENV": "cpu"} | variables
    return subprocess.run(command, cwd=cwd, env=variables, text=True, capture_output=True, timeout=1800)


def run(*command: str | Path, cwd: Path = ROOT) -> subprocess.CompletedProcess[str]:
    done = attempt(*command, cwd=cwd)
    assert done.returncode == 0, f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


def scratch() -> Path:
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    return Path(folder.name).resolve()


@cache
def installed_package() -> Path:
    prefix = scratch() / "installed"
    run(HERE / "install-package", prefix)
    return prefix
