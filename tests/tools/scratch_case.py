"""What the tests of the tools share. They run with `python3 -m unittest discover tests/tools`."""

import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class ScratchCase(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.here = Path(folder.name).resolve()

    def write(self, name: str, text: str) -> Path:
        file = self.here / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def script(self, name: str, body: str) -> Path:
        file = self.write(name, f"#!/bin/sh\n{body}\n")
        file.chmod(0o755)
        return file
