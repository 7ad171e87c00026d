"""Each folder of the source includes only the folders that its CMake target uses."""

import re
import unittest

from scratch_case import ROOT


def folders_in_reach() -> dict[str, set[str]]:
    reach: dict[str, set[str]] = {}
    text = (ROOT / "src/CMakeLists.txt").read_text()
    for name, uses in re.findall(r"reelmark_component\((\w+)(?:[^\n]*? USES ([a-z ]+))?", text):
        reach[name] = {name}.union(*(reach[used] for used in uses.split()))
    return reach


class Layers(unittest.TestCase):
    def test_every_folder_is_a_target(self) -> None:
        self.assertEqual({path.name for path in (ROOT / "src").iterdir() if path.is_dir()}, set(folders_in_reach()))

    def test_no_file_includes_a_later_folder(self) -> None:
        reach = folders_in_reach()
        for name, allowed in reach.items():
            for file in [*(ROOT / "src" / name).rglob("*.?pp"), *(ROOT / "include/reelmark" / name).rglob("*.hpp")]:
                included = set(re.findall(r'#include "(?:reelmark/)?(\w+)/', file.read_text()))
                with self.subTest(file=file.relative_to(ROOT)):
                    self.assertLessEqual(included & set(reach), allowed)

    def test_public_headers_include_only_public_headers(self) -> None:
        for file in (ROOT / "include").rglob("*.hpp"):
            with self.subTest(file=file.name):
                self.assertEqual(re.findall(r'#include "(?!reelmark/).*', file.read_text()), [])
