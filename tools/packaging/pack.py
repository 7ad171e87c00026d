"""The part of tools/package that follows the build."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from archive import pack_archive
from conda_package import pack_conda
from environment import PackingError
from staging import stage


def main() -> None:
    packers = {"conda": pack_conda, "archive": pack_archive}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=packers)
    parser.add_argument("--name", required=True)
    parser.add_argument("--variant", required=True)
    parser.add_argument("--build", required=True, type=Path)
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--pins", required=True, nargs="+")
    given = parser.parse_args()

    print(f"Packing {given.name} for {given.variant}", file=sys.stderr)
    try:
        given.out.mkdir(parents=True, exist_ok=True)
        # The build's file system has room for gigabytes, which /tmp may lack.
        with tempfile.TemporaryDirectory(prefix="packing-", dir=given.build.resolve()) as work:
            staged = stage(given.name, given.variant, given.build.resolve(), given.pins, Path(work))
            print(packers[given.kind](staged, Path(work), given.out.resolve()))
    except subprocess.CalledProcessError as error:
        sys.exit(f"tools/package: {Path(error.cmd[0]).name} failed:\n{error.stdout}{error.stderr}")
    except (PackingError, OSError) as error:
        sys.exit(f"tools/package: {error}")


if __name__ == "__main__":
    main()
