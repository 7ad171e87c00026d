"""Videos with the sizes and lengths of the datasets', for a machine that has none. They are MPEG-4, which every
build of OpenCV can write, and so they decode faster than the H.264 and VP9 of Kinetics and SSv2."""

from pathlib import Path

import numpy as np

# The file's name, width, height, frames and frames a second, by the pattern that it stands in for.
STAND_INS = {
    "ucf101*": ("ucf101_made.avi", 320, 240, 175, 25),
    "kinetics*": ("kinetics_made.mp4", 340, 256, 300, 30),
    "ssv2*": ("ssv2_made.mp4", 426, 240, 48, 12),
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
