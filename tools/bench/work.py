"""The benchmark's cases, with their videos and seeded weights."""

import copy
import struct
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from measure import BenchError
from safetensors.torch import save_file
from torch.utils.flop_counter import FlopCounterMode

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
    Case("videomae-720p", "videomae", "videomae", 1, 1, {"cpu": 4, "cuda": 480}, videos=("*720p*",)),
    Case("videomae-15", "videomae", "videomae", 5, 3, {"cpu": 1, "cuda": 80}),
    Case("dinov2", "dinov2", "image", 1, 1, {"cpu": 6, "cuda": 400}),
    Case("dinov2-1080p", "dinov2", "image", 1, 1, {"cpu": 8, "cuda": 320}, videos=("*1080p*",)),
    Case("dinov2-sweep", "dinov2", "image", 1, 1, {"cpu": 2, "cuda": 100}, checkpoints=8),
]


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

    def __init__(self, name: str, seed: int, tiny: bool = False) -> None:
        super().__init__()
        torch.manual_seed(seed)
        self.name = name
        sizes = {"hidden_size": 96, "num_hidden_layers": 1, "num_attention_heads": 2} if tiny else {}
        if name == "r2plus1d":
            from torchvision.models.video import r2plus1d_18

            self.model = r2plus1d_18()
            self.model.fc = torch.nn.Identity()
        elif name == "videomae":
            sizes |= {"intermediate_size": 192} if tiny else {}
            self.model = transformers.VideoMAEForVideoClassification(transformers.VideoMAEConfig(**sizes))
            # As a plain attribute the table stays on the CPU, is uploaded for each batch and rules out CUDA graphs.
            embeddings = self.model.videomae.embeddings
            if (table := vars(embeddings).pop("position_embeddings", None)) is not None:
                embeddings.register_buffer("position_embeddings", table.to(self.model.device), persistent=False)
        elif name == "vjepa2":
            # The predictor takes no part in the features.
            config = transformers.VJEPA2Config(frames_per_clip=16, pred_num_hidden_layers=1, **sizes)
            self.model = transformers.VJEPA2Model(config)
        else:
            small = {"hidden_size": 384, "num_attention_heads": 6} if name == "dinov2" else {}
            self.model = transformers.Dinov2Model(transformers.Dinov2Config(**small | sizes))
        self.eval().requires_grad_(False)

    def save(self, folder: Path) -> Path:
        if self.name == "r2plus1d":
            folder.mkdir(exist_ok=True)
            save_file(self.model.state_dict(), folder / "model.safetensors")
        else:
            self.model.save_pretrained(folder)
        return folder

    def operations(self, pixels: torch.Tensor) -> int:
        """Twice the multiply-adds of the products and convolutions, for one input."""
        with FlopCounterMode(display=False) as counter:
            copy.deepcopy(self).to("meta")(pixels[None].to("meta", torch.float32))
        return counter.get_total_flops()

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        if self.name == "r2plus1d":
            return self.model(clips.permute(0, 4, 1, 2, 3))
        frames = clips.permute(0, 1, 4, 2, 3)
        if self.name == "videomae":
            return self.model.fc_norm(self.model.videomae(frames).last_hidden_state.mean(1))
        if self.name == "vjepa2":
            return self.model(frames, skip_predictor=True).last_hidden_state.mean(1)
        return self.model(frames.flatten(0, 1)).pooler_output.unflatten(0, clips.shape[:2]).mean(1)
