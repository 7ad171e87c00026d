"""tools/tidy.py, on a small project whose two sources are compiled as one batch."""

import json
import os
import shutil
import subprocess

from scratch_case import ROOT, ScratchCase


class Batches(ScratchCase):
    def setUp(self) -> None:
        super().setUp()
        self.write("tools/tidy.py", (ROOT / "tools/tidy.py").read_text())
        shutil.copy(ROOT / ".clang-tidy", self.here)
        self.write("src/one/first.hpp", "#pragma once\nnamespace in {\nint first();\n}\n")
        self.write("src/one/first.cpp", '#include "first.hpp"\nint in::first() { return 1; }\n')
        self.write("src/two/second.cpp", "int second() { return 2; }\n")
        # CMake names a batch's sources in either way.
        included = f'#include "src/one/first.cpp"\n#include "{self.here}/src/two/second.cpp"\n'
        files = [self.write("build/Unity/unity_0_cxx.cxx", included), self.write("src/kernel.cu", "__global__ f();\n")]
        commands = [
            {"directory": str(self.here), "file": str(file), "command": f"/usr/bin/g++ -std=c++20 -o a.o -c {file}"}
            for file in files
        ]
        self.write("build/compile_commands.json", json.dumps(commands))

    def tidy(self) -> tuple[int, str]:
        command = [str(ROOT / "tools/env"), "python", "tools/tidy.py", "build"]
        variables = os.environ | {"REELMARK_ENV": "lint"}
        done = subprocess.run(command, cwd=self.here, env=variables, stdout=subprocess.PIPE, text=True)
        return done.returncode, done.stdout

    def test_a_clean_batch_passes_until_a_header_changes(self) -> None:
        self.assertEqual(self.tidy(), (0, "clang-tidy: 2 of 2 files are clean\n"))
        self.write("src/one/first.hpp", "#pragma once\nnamespace in {\nint first();\nint BadName();\n}\n")
        code, text = self.tidy()
        self.assertEqual(code, 1)
        self.assertRegex(text, r"src/one/first.hpp:4:5: .*BadName")

    def test_findings_have_their_own_file_and_line_even_from_checks_of_the_main_file(self) -> None:
        self.write("src/one/first.cpp", '#include "first.hpp"\nusing in::first;\n')
        self.write("src/two/second.cpp", "namespace out {}\nnamespace unused = out;\nint* second() { return 0; }\n")
        for _ in range(2):  # A failure is not remembered as a pass.
            code, text = self.tidy()
            self.assertEqual(code, 1)
            self.assertRegex(text, r"src/one/first.cpp:2:.*misc-unused-using-decls")
            self.assertRegex(text, r"src/two/second.cpp:2:.*misc-unused-alias-decls")
            self.assertRegex(text, r"src/two/second.cpp:3:.*modernize-use-nullptr")

    def test_a_source_that_no_build_compiles_fails(self) -> None:
        self.write("tests/forgotten_test.cpp", "")
        code, text = self.tidy()
        self.assertEqual(code, 1)
        self.assertIn("no configured build compiles tests/forgotten_test.cpp", text)
