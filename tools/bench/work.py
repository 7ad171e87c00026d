"""The benchmark's cases, with their videos and seeded weights."""

import struct
from dataclasses import dataclass
from pathlib import Path

import torch
import torchvision
import transformers
from measure import BenchError
from safetensors.torch import save_file

transformers.logging.disable_progress_bar()

MIX = ("ucf101*", "kinetics*", "ssv2*")


@dataclass(frozen=True)
class Case:
    name: str
    network: str
    preset: str
    clips: int
    crops: int
    copies: dict[str, int]  # Of each video, by device.
    videos: tuple[str, ...] = MIX
    checkpoints: int = 1

    def view(self) -> dict[str, object]:
        return {"preset": self.preset, "clips": self.clips, "crops": self.crops}


CASES = [
    Case("r2plus1d-10", "r2plus1d", "severe", 10, 1, {"cpu": 1, "cuda": 100}),
    Case("videomae-1", "videomae", "videomae", 1, 1, {"cpu": 4, "cuda": 400}),
    Case("videomae-15", "videomae", "videomae", 5, 3, {"cpu": 1, "cuda": 80}),
    Case("dinov2", "dinov2", "image", 1, 1, {"cpu": 6, "cuda": 400}),
    Case("dinov2-1080p", "dinov2", "image", 1, 1, {"cpu": 8, "cuda": 128}, videos=("*1080p*",)),
    Case("dinov2-sweep", "dinov2", "image", 1, 1, {"cpu": 2, "cuda": 100}, checkpoints=8),
]


def find_video(folder: Path, pattern: str) -> Path:
    found = sorted(folder.glob(pattern))
    if not found:
        raise BenchError(f"{folder} has no video named {pattern}")
    return found[0]


def distinct_copies(videos: list[Path], count: int, folder: Path) -> list[Path]:
    """Reelmark computes identical files once, so each copy ends in its own padding."""
    padding = {".mp4": struct.pack(">I", 16) + b"free", ".avi": b"JUNK" + struct.pack("<I", 8), ".webm": b"\xec\x88"}
    folder.mkdir(exist_ok=True)
    copies = []
    for number in range(count):
        for video in videos:
            if video.suffix not in padding:
                raise BenchError(f"{video}: expected one of {', '.join(padding)}")
            copies.append(folder / f"{number}-{video.name}")
            copies[-1].write_bytes(video.read_bytes() + padding[video.suffix] + struct.pack("<Q", number))
    return copies


def dataset_of(videos: list[Path], listing: Path, classes: int = 1) -> dict[str, object]:
    rows = (f'"{video}",{i % classes},test\n' for i, video in enumerate(videos))
    listing.write_text("path,label,split\n" + "".join(rows))
    return {"format": "csv", "annotations": listing}


class Network(torch.nn.Module):
    """The published implementation, from normalised [batch, frames, height, width, 3] to [batch, D]."""

    def __init__(self, name: str, seed: int) -> None:
        super().__init__()
        torch.manual_seed(seed)
        self.name = name
        if name == "r2plus1d":
            self.model = torchvision.models.video.r2plus1d_18()
            self.model.fc = torch.nn.Identity()
        elif name == "videomae":
            self.model = transformers.VideoMAEForVideoClassification(transformers.VideoMAEConfig())
        else:
            self.model = transformers.Dinov2Model(transformers.Dinov2Config(hidden_size=384, num_attention_heads=6))
        self.eval().requires_grad_(False)

    def save(self, folder: Path) -> Path:
        if self.name == "r2plus1d":
            folder.mkdir(exist_ok=True)
            save_file(self.model.state_dict(), folder / "model.safetensors")
        else:
            self.model.save_pretrained(folder)
        return folder

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        if self.name == "r2plus1d":
            return self.model(clips.permute(0, 4, 1, 2, 3))
        frames = clips.permute(0, 1, 4, 2, 3)
        if self.name == "videomae":
            return self.model.fc_norm(self.model.videomae(frames).last_hidden_state.mean(1))
        return self.model(frames.flatten(0, 1)).pooler_output.unflatten(0, clips.shape[:2]).mean(1)
