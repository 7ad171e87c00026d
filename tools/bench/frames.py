"""The peers' way from a video file to a network's input bytes, by the rules of docs/models.md."""

import functools
import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from measure import BenchError, log
from work import Case

# Given a video's frame count and rate, the sorted frames to decode.
Choose = Callable[[int, float], list[int]]


def by_opencv(path: Path, choose: Choose) -> torch.Tensor:
    import cv2

    cv2.setNumThreads(0)  # A forked worker does not have its parent's threads.
    video = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    wanted = set(choose(round(video.get(cv2.CAP_PROP_FRAME_COUNT)), video.get(cv2.CAP_PROP_FPS)))
    frames = [video.retrieve()[1] for index in range(max(wanted) + 1) if video.grab() and index in wanted]
    return torch.from_numpy(np.stack([cv2.cvtColor(frame, cv2.COLOR_BGR2RGB) for frame in frames]))


def by_decord(path: Path, choose: Choose) -> torch.Tensor:
    import decord

    video = decord.VideoReader(str(path), num_threads=1)
    return torch.from_numpy(video.get_batch(choose(len(video), video.get_avg_fps())).asnumpy())


def by_torchcodec(path: Path, choose: Choose) -> torch.Tensor:
    from torchcodec.decoders import VideoDecoder

    video = VideoDecoder(path, dimension_order="NHWC", num_ffmpeg_threads=1)
    return video.get_frames_at(choose(len(video), video.metadata.average_fps)).data


def by_pyav(path: Path, choose: Choose) -> torch.Tensor:
    import av

    with av.open(str(path)) as file:
        stream = file.streams.video[0]
        stream.thread_count = 1
        packets = list(file.demux(stream))
        wanted = set(choose(sum(packet.size > 0 for packet in packets), float(stream.average_rate)))
        decoded = (frame for packet in packets for frame in packet.decode())
        frames = zip(range(max(wanted) + 1), decoded, strict=False)
        # A forked worker would wait for ever on the threads of its parent's converter.
        pictures = [frame.to_ndarray(format="rgb24", threads=1) for i, frame in frames if i in wanted]
        return torch.from_numpy(np.stack(pictures))


# The most common first.
DECODERS = {"decord": by_decord, "cv2": by_opencv, "av": by_pyav, "torchcodec": by_torchcodec}


@functools.cache
def installed_decoders() -> list[str]:
    """Any one will do. torchcodec may be installed and still not load, for want of FFmpeg."""
    names = []
    for name in DECODERS:
        try:
            importlib.import_module(name)
            names.append(name)
        except (ImportError, RuntimeError, OSError) as failure:
            log(f"PyTorch's side does without {name}: {str(failure).splitlines()[0]}")
    if not names:
        raise BenchError(f"PyTorch's side needs one of {', '.join(DECODERS)} to decode videos")
    return names


def sample(case: Case, count: int, fps: float) -> np.ndarray:
    """[clips, frames]"""
    if case.preset == "image":
        return np.linspace(0, count - 1, 8).astype(int)[None]
    severe = case.preset == "severe"
    frames, step = (32, fps / 16) if severe else (16, 4)
    length = math.floor(count / step + 1e-6) if severe else math.ceil(count / step)
    slack = max(0, length - frames)
    starts = [slack // 2] if case.clips == 1 else [clip * slack // (case.clips - 1) for clip in range(case.clips)]
    positions = np.add.outer(starts, np.arange(frames))
    return ((positions % length if severe else np.minimum(positions, length - 1)) * step + 1e-6).astype(int)


def cut(case: Case, frames: torch.Tensor) -> list[torch.Tensor]:
    """The crops of [frames, height, width, 3]."""
    short_side, side, mode, antialias = {
        "severe": (128, 112, "bilinear", True),
        "videomae": (224, 224, "bilinear", False),
        "image": (256, 224, "bicubic", True),
    }[case.preset]
    height, width = (length * short_side // min(frames.shape[1:3]) for length in frames.shape[1:3])
    resized = torch.nn.functional.interpolate(
        frames.permute(0, 3, 1, 2), (height, width), mode=mode, antialias=antialias
    ).permute(0, 2, 3, 1)
    top, left = (round(room / 2) if case.preset == "severe" else room // 2 for room in (height - side, width - side))
    corners = [(top, left)] if case.crops == 1 else [(0, 0), (top, left), (height - side, width - side)]
    return [resized[:, y : y + side, x : x + side] for y, x in corners]


@dataclass
class Videos(torch.utils.data.Dataset):
    """Each item is [clips x crops, frames, height, width, 3]: bytes, or floats if `normalise`."""

    case: Case
    paths: list[Path]
    decoders: dict[str, str]  # By file suffix.
    normalise: bool = False

    def __len__(self) -> int:
        return len(self.paths)

    def read(self, index: int) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """Which frames make up each clip, and those frames in each crop."""
        slots = []

        def choose(count: int, fps: float) -> list[int]:
            indices = sample(self.case, count, fps)
            wanted = np.unique(indices)
            slots.append(torch.from_numpy(np.searchsorted(wanted, indices)))
            return wanted.tolist()

        path = self.paths[index]
        crops = cut(self.case, DECODERS[self.decoders[path.suffix]](path, choose))
        return slots[0], crops

    def __getitem__(self, index: int) -> torch.Tensor:
        clips, crops = self.read(index)
        inputs = torch.stack([crop[clip] for clip in clips for crop in crops])
        return normalised(inputs) if self.normalise else inputs


@dataclass
class DistinctInputs(torch.utils.data.Dataset):
    """A short video's clips are alike. Each item is the distinct inputs, and each view's place among them."""

    videos: Videos

    def __len__(self) -> int:
        return len(self.videos)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        clips, crops = self.videos.read(index)
        distinct, originals = clips.unique(dim=0, return_inverse=True)
        places = originals[:, None] * len(crops) + torch.arange(len(crops))
        return torch.stack([crop[clip] for clip in distinct for crop in crops]), places.flatten()


def normalised(pixels: torch.Tensor) -> torch.Tensor:
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], device=pixels.device)
    return (pixels / 255 - mean) / deviation
