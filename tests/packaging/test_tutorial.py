"""The tutorial and the README's commands, word for word, with nothing but the installed package."""

import re
import shutil
import unittest
from pathlib import Path

from packages import BUILD, HERE, ROOT, installed_package, run, scratch

CLASSES = ("JumpRope", "Lunges", "PullUps", "PushUps", "WallPushups")
NUMBER = re.compile(r"[+-]?\d+\.\d+")


def blocks(page: str) -> list[tuple[str, str]]:
    """Each fenced block's language and text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), flags=re.DOTALL | re.MULTILINE)


def real_clips() -> Path:
    (folder,) = re.findall(r"^REELMARK_TEST_VIDEOS:PATH=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    return Path(folder) / "actions"


def words_of(output: str) -> list[str]:
    return NUMBER.sub("#", output).split()


class Tutorial(unittest.TestCase):
    here: Path
    shown_and_printed: list[tuple[str, str]]

    @classmethod
    def type_in(cls, commands: str) -> str:
        # The home folder is new for each call, so the hub's models are kept beside the videos.
        shell = ("env", f"HF_HOME={cls.here}/hub", "bash", "-eo", "pipefail", "-c", commands)
        return run(HERE / "isolated", installed_package(), *shell, cwd=cls.here).stdout

    @classmethod
    def setUpClass(cls) -> None:
        cls.here = scratch()
        if real_clips().is_dir():
            sources = [real_clips() / name for name in CLASSES]
        else:
            cls.type_in("reelmark check demo --cache generated")
            sources = sorted(path for path in cls.here.glob("generated/synthetic/*/*") if path.is_dir())[:5]
        for name, source in zip(CLASSES, sources, strict=True):
            (cls.here / "videos" / name).mkdir(parents=True)
            for video in sorted(source.iterdir())[:12]:
                shutil.copy(video, cls.here / "videos" / name)

        cls.shown_and_printed = []
        printed = ""
        for language, text in blocks("docs/tutorial.md"):
            if language == "sh":
                printed = cls.type_in(text)
            elif language == "output":
                cls.shown_and_printed.append((text, printed))

    def test_the_table_is_compiled(self) -> None:
        self.assertTrue((self.here / "table.pdf").read_bytes().startswith(b"%PDF"))
        self.assertNotIn("Overfull", (self.here / "table.log").read_text(errors="replace"))
        for model in ("dinov2-small", "resnet18"):
            self.assertIn(model, (self.here / "table.tex").read_text())

    def test_the_report_has_what_the_tutorial_promises(self) -> None:
        page = (self.here / "runs/videos/report.html").read_text()
        for part in ("Confusion matrix", "most confident errors", "Only one of", "What the models saw", "image/jpeg"):
            self.assertIn(part, page)

    def test_the_output_is_as_shown(self) -> None:
        if not real_clips().is_dir():
            self.skipTest("needs the clips of UCF-101")
        self.assertEqual(len(self.shown_and_printed), 5)
        for shown, printed in self.shown_and_printed:
            with self.subTest(shown=shown, printed=printed):
                ending = "\n".join(printed.splitlines()[-len(shown.splitlines()) :])
                self.assertEqual(words_of(ending), words_of(shown))
                # Another processor's rounding may turn one video, which also moves the bounds of a difference.
                for found, expected in zip(NUMBER.findall(ending), NUMBER.findall(shown), strict=True):
                    self.assertAlmostEqual(float(found), float(expected), delta=4)

    def test_the_readme_leads_with_the_same_path(self) -> None:
        commands = blocks("README.md")[0][1]
        self.assertIn("pdflatex", commands)
        self.type_in(f"mkdir readme; cd readme; ln -s ../videos ../.reelmark-cache .\n{commands}")
        self.assertTrue((self.here / "readme/table.pdf").exists())
        self.assertTrue((self.here / "readme/runs/videos/report.html").exists())
