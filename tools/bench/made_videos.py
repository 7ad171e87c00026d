"""Videos with the sizes and lengths of the datasets', for a machine that has none. They are MPEG-4, which every
build of OpenCV can write, and so they decode faster than the H.264 and VP9 of Kinetics and SSv2."""

import shutil
import subprocess
from pathlib import Path

import numpy as np

# The file's name, width, height, frames and frames a second, by the pattern that it stands in for.
STAND_INS = {
    "ucf101*": ("ucf101_made.avi", 320, 240, 175, 25),
    "kinetics*": ("kinetics_made.mp4", 340, 256, 300, 30),
    "ssv2*": ("ssv2_made.mp4", 426, 240, 48, 12),
    "*720p*": ("made_720p.mp4", 1280, 720, 300, 30),
    "*1080p*": ("made_1080p.avi", 1920, 1080, 80, 30),
}


def write_video(pattern: str, folder: Path) -> Path:
    """A pan across blurred colours. A file that is already there is kept."""
    import cv2

    name, width, height, frames, rate = STAND_INS[pattern]
    path = folder / name
    if path.exists():
        return path
    folder.mkdir(exist_ok=True)
    span = width + 2 * frames
    spots = np.random.default_rng(width).integers(32, 224, (height // 16, span // 16, 3), dtype=np.uint8)
    scene = cv2.resize(spots, (span, height), interpolation=cv2.INTER_LINEAR)
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), rate, (width, height))
    if not writer.isOpened():
        raise OSError(f"OpenCV cannot write {path}; name a folder of videos instead")
    for frame in range(frames):
        writer.write(np.ascontiguousarray(scene[:, 2 * frame : 2 * frame + width]))
    writer.release()
    return path


def enlarged(video: Path, folder: Path) -> Path:
    """The video in 720p H.264 at 2.5 Mbit/s, if there is an ffmpeg program to make it."""
    if not shutil.which("ffmpeg"):
        return write_video("*720p*", folder)
    path = folder / "h264_720p.mp4"
    folder.mkdir(exist_ok=True)
    options = ["-an", "-vf", "scale=1280:720", "-c:v", "libx264", "-b:v", "2500k", "-g", "128"]
    if not path.exists():
        subprocess.run(["ffmpeg", "-v", "error", "-i", str(video), *options, str(path)], check=True)
    return path
