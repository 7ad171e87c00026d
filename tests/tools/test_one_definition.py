"""tools/one_definition.py, on pairs of small files."""

import subprocess
import sys

from scratch_case import ROOT, ScratchCase


class Pairs(ScratchCase):
    def check(self, first: str, second: str, names: tuple[str, str] = ("a.hpp", "b.hpp")) -> tuple[int, str]:
        for file in self.here.iterdir():
            file.unlink()
        for name, text in zip(names, (first, second), strict=True):
            self.write(name, f"#pragma once\nnamespace mine {{\n{text}\n}}  // namespace mine\n")
        command = [sys.executable, str(ROOT / "tools/one_definition.py"), "."]
        done = subprocess.run(command, cwd=self.here, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    def test_a_type_clashes_between_any_two_files(self) -> None:
        for first, second in (("a.hpp", "b.hpp"), ("a.hpp", "b.cpp"), ("a.cpp", "b.cpp"), ("a.cpp", "b.cu")):
            code, text = self.check(
                "struct Lane { int a; };", "\nclass Lane final : public Base<int> {};", (first, second)
            )
            self.assertEqual(code, 1)
            self.assertIn(f"{second}:4: mine::Lane is also defined at {first}:3", text)

    def test_other_kinds_of_definition_clash(self) -> None:
        for name, first, second in [
            ("Kind", "enum class Kind : std::uint8_t { a };", "union alignas(8) Kind { int b; };"),
            ("Box", "template <class T = int> struct Box {};", "struct [[nodiscard]] Box {};"),
            ("Names", "using Names = std::vector<int>;", "struct Names {};"),
            ("limit", "inline constexpr int limit = 1'000;", "constexpr std::array<int, 2> limit{1, 2};"),
            (
                "size(const Box &)",
                "inline int size(const Box& a = {}) { return 1; }",
                "int size(const Box&) { return 2; }",
            ),
            ("in::Lane", "namespace in { struct Lane {}; }", "} namespace mine::in { struct Lane {};"),
            ("Lane", "struct Lane {};", 'auto s = R"x(})" {)x"; char c = \'{\'; namespace { } struct Lane {};'),
        ]:
            code, text = self.check(first, second)
            self.assertEqual(code, 1, name)
            self.assertIn(f"mine::{name} is also defined", text)

    def test_what_is_legal_passes(self) -> None:
        header = "struct Lane {}; template <class T> struct Box {}; inline int size(int a) { return a; } int count();"
        for source in [
            "namespace { struct Lane {}; }",
            "namespace other { struct Lane {}; }",
            "struct Lane; struct Outer { struct Lane {}; }; void f() { struct Lane {}; }",
            '// struct Lane {};\n/* struct Lane {}; */ auto s = "struct Lane {};";\n#define A \\\n struct Lane {};',
            "template <> struct Box<int> {};",
            "inline int size(double a) { return 0; } static int size(int a) { return 0; }",
            "int count() { return 1; }",
        ]:
            code, text = self.check(header, source, ("a.hpp", "b.cpp"))
            self.assertEqual(code, 0, text)

    def test_a_build_may_choose_between_two_files_of_ordinary_functions(self) -> None:
        code, text = self.check("int gpus() { return 1; }", "int gpus() { return 0; }", ("a.cpp", "b.cpp"))
        self.assertEqual(code, 0, text)
