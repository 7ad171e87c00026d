import os
import shutil
import tempfile
from pathlib import Path

import cv2
import pytest
import reelmark
from tiny import CLIPS, SPEC, network

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", WANDB_SILENT="true", HF_HUB_OFFLINE="1")
os.environ.pop("REELMARK_CACHE", None)


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "error::reelmark.ReelmarkWarning")


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """Each test works in a folder of its own. This gives the folder of its temporary files."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "tmp"


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """The clips as lossless videos, in split and class folders, with a list of them beside that folder."""
    folder = tmp_path_factory.mktemp("data") / "colours"
    lines = ["id,path,label,split"]
    for name, clip in CLIPS.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        writer = cv2.VideoWriter(str(folder / name), cv2.VideoWriter.fourcc(*"FFV1"), 10, (16, 16))
        for frame in clip:
            writer.write(frame[..., ::-1].copy())
        writer.release()
        split, label, _ = name.split("/")
        lines.append(f"{name},colours/{name},{label},{split}")
    folder.with_suffix(".csv").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    return reelmark.export(network(), tmp_path_factory.mktemp("models") / "tiny.pt2", SPEC)


@pytest.fixture
def damaged_videos(videos):
    """A copy in which one test video is empty."""
    folder = shutil.copytree(videos, Path("colours"))
    (folder / "test/red/test-red-a.avi").write_bytes(b"")
    return folder


@pytest.fixture
def job(videos, tmp_path):
    """A job with the videos, to which a test adds its models and evaluations."""
    file = tmp_path / "job.toml"
    file.write_text(f'[datasets.colours]\nformat = "csv"\nannotations = "{videos}.csv"\n')
    return file
