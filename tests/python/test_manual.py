import re
import shutil
from pathlib import Path

import reelmark
import torch
from tiny import ROOT


def test_the_examples_run_in_order(videos, exported, monkeypatch):
    """The page's one download is replaced by a file of the same name, which `eval` prefers to the hub."""
    shutil.copytree(videos, "videos")
    Path("facebook").mkdir()
    shutil.copy(exported, "facebook/dinov2-small")
    clips = [{"clips": torch.randn(3, 8, 32, 32), "labels": index % 2} for index in range(8)]
    names = {"dataset": clips, "__name__": "manual"}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    callbacks = []
    close = reelmark.Callback.close
    monkeypatch.setattr(reelmark.Callback, "close", lambda self, **how: callbacks.append(self) or close(self, **how))

    page = ROOT / "docs/python.md"
    for example in re.findall(r"^```python\n(.*?)^```", page.read_text(), flags=re.DOTALL | re.MULTILINE):
        exec(compile(example, page, "exec"), names)

    assert [callback.failures for callback in callbacks] == [{}] * 3
    assert [list(callback.results["step"]) for callback in callbacks] == [[2, 4]] * 3
    assert len(names["videos"]) == 24 and names["found"].features.shape == (48, 1, 8)
