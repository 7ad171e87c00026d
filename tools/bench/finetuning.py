"""Finetuning from video files to updated weights, beside PyTorch's DistributedDataParallel."""

import contextlib
import random
import statistics
import subprocess
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from frames import DECODERS, installed_decoders
from measure import BUILD, CORES, Bench, BenchError, document, log, middle, print_table, ratios, spread
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2
from work import Network, distinct_copies

CLASSES, TIMED_EPOCHS = 2, 2


@dataclass(frozen=True)
class Case:
    name: str
    network: str
    recipe: str
    frames: int
    side: int
    stride: float
    width: int
    batch: int
    micro_batch: int
    steps: int = 1  # Of an epoch.
    video: str = "ucf101*"


R2PLUS1D = Case(
    "r2plus1d", "r2plus1d", "severe", frames=32, side=112, stride=25 / 16, width=512, batch=4, micro_batch=4
)
VIDEOMAE = Case(
    "videomae", "videomae", "videomae_k400", frames=16, side=224, stride=4, width=768, batch=2, micro_batch=2
)
NTU = replace(R2PLUS1D, name="r2plus1d-1080p", recipe="severe_ntu", frames=16, stride=30 / 16, video="*1080p*")
# On a GPU, each has its recipe's micro-batches.
CASES = {
    "tiny": [replace(R2PLUS1D, frames=4, side=32, batch=2, micro_batch=2)],
    "cpu": [R2PLUS1D, VIDEOMAE],
    "cuda": [
        replace(R2PLUS1D, batch=32, steps=16),
        replace(VIDEOMAE, batch=32, micro_batch=8, steps=16),
        replace(NTU, batch=64, micro_batch=8, steps=2),
    ],
}


class Clips(Dataset):
    """One draw of the recipe's augmentation for each clip, on bytes."""

    def __init__(self, case: Case, videos: list[Path]) -> None:
        self.case, self.videos = case, videos
        # Those that seek come first.
        self.decoder = next(name for name in ("torchcodec", "decord", "cv2", "av") if name in installed_decoders())
        crop = v2.RandomResizedCrop(case.side)
        if case.network == "r2plus1d":
            changes = [crop, v2.RandomHorizontalFlip(), v2.ColorJitter(0.4, 0.4, 0.4, 0.2)]
        else:
            changes = [v2.RandAugment(4, 21, interpolation=v2.InterpolationMode.BILINEAR), crop]
            changes += [v2.RandomHorizontalFlip(), v2.RandomErasing(0.25)]
        self.augment = v2.Compose(changes)

    def __len__(self) -> int:
        return len(self.videos) * (1 + TIMED_EPOCHS)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        slots = []

        def choose(count: int, _: float) -> list[int]:
            start = random.uniform(0, max(0, count - self.case.frames * self.case.stride))
            wanted = [int(start + i * self.case.stride) % count for i in range(self.case.frames)]
            distinct, places = np.unique(wanted, return_inverse=True)
            slots.extend(places.tolist())
            return distinct.tolist()

        frames = DECODERS[self.decoder](self.videos[index % len(self.videos)], choose)
        return self.augment(frames[slots].permute(0, 3, 1, 2)).permute(0, 2, 3, 1), index % CLASSES


def pytorch_rate(case: Case, videos: list[Path], device: str, variant: str) -> float:
    """Clips a second, after the first epoch."""
    model = nn.Sequential(Network(case.network, 0), nn.Linear(case.width, CLASSES)).to(device)
    model.train().requires_grad_()
    if case.network == "videomae":
        model[0].model.classifier.requires_grad_(False)
    if "channels-last" in variant:
        model.to(memory_format=torch.channels_last_3d)
    optimiser = (torch.optim.Adam if case.network == "r2plus1d" else torch.optim.AdamW)(
        model.parameters(), 1e-4, fused=True
    )
    parallel = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    forward = torch.compile(parallel) if "compiled" in variant else parallel
    loader = DataLoader(Clips(case, videos), case.micro_batch, num_workers=len(CORES), pin_memory=device == "cuda")
    passes = case.batch // case.micro_batch
    marks = []
    for count, (pixels, labels) in enumerate(loader, start=1):
        clips = pixels.to(device, non_blocking=True) / 58 - 2
        if "contiguous" in variant:
            clips = clips.permute(0, 4, 1, 2, 3).contiguous().permute(0, 2, 3, 4, 1)
        with parallel.no_sync() if count % passes else contextlib.nullcontext():
            with torch.enable_grad(), torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
                loss = nn.functional.cross_entropy(forward(clips), labels.to(device, non_blocking=True)) / passes
            loss.backward()
        if count % passes == 0:
            optimiser.step()
            optimiser.zero_grad()
        if count % (passes * case.steps) == 0:
            loss.item()
            marks.append(time.perf_counter())
    return TIMED_EPOCHS * len(videos) / (marks[-1] - marks[0])


def our_rate(bench: Bench, case: Case, videos: list[Path], weights: Path) -> float:
    """The same, from when the log reports each epoch."""
    folder = bench.scratch / f"finetune-{time.monotonic_ns()}"
    *train, test = distinct_copies(videos[:1], len(videos) + 1, folder)
    rows = [f"{video.name},{i % CLASSES},train\n" for i, video in enumerate(train)]
    (folder / "list.csv").write_text("path,label,split\n" + "".join(rows) + f"{test.name},0,test\n")
    recipe = {"recipe": case.recipe, "epochs": 1 + TIMED_EPOCHS, "clips_per_epoch": 1, "best_epoch": False}
    (folder / "job.toml").write_text(
        document(
            models={"m": {"weights": weights, "clips": 1, "crops": 1, "frames": case.frames, "crop": case.side}},
            datasets={"d": {"format": "csv", "annotations": "list.csv"}},
            evaluations={"e": recipe | {"task": "finetune", "batch_size": case.batch, "micro_batch": case.micro_batch}},
        )
    )
    line = [str(BUILD / "reelmark"), "run", "job.toml", "--cache", "cache", "--device", bench.device]
    with subprocess.Popen(line, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as program:
        lines = [(time.perf_counter(), text) for text in program.stderr or []]
    if program.returncode != 0:
        raise BenchError("finetuning failed:\n" + "".join(text for _, text in lines))
    marks = [moment for moment, text in lines if ": epoch " in text]
    return TIMED_EPOCHS * len(videos) / (marks[-1] - marks[0])


def run(bench: Bench) -> None:
    torch.set_num_threads(len(CORES))
    torch.backends.cudnn.benchmark = True
    backend = "nccl" if bench.device == "cuda" else "gloo"
    torch.distributed.init_process_group(backend, f"file://{bench.scratch}/ranks", rank=0, world_size=1)
    rows = []
    for case in CASES["tiny" if bench.size == "tiny" else bench.device]:
        if bench.cases and case.name not in bench.cases:
            continue
        videos = [bench.video(case.video)] * (case.batch * case.steps)
        weights = Network(case.network, 0).save(bench.scratch / f"finetune-{case.network}")
        variants = ["contiguous", "channels-last"] if case.network == "r2plus1d" else ["eager"]
        if bench.size != "full":
            variants = variants[-1:]
        if bench.is_thorough() and bench.device == "cuda":
            variants += [f"{variant}, compiled" for variant in variants]
        ours = [our_rate(bench, case, videos, weights)]
        bench.record(f"finetuning {case.name}, Reelmark", ours[0], "clips/s")
        trials = {variant: pytorch_rate(case, videos, bench.device, variant) for variant in variants}
        log(f"finetuning {case.name}, PyTorch's clips a second: {trials}")
        best = max(variants, key=trials.__getitem__)
        theirs = [trials[best]]
        bench.record(f"finetuning {case.name}, PyTorch ({best})", theirs[0], "clips/s")
        for _ in range(bench.repeats - 1):
            theirs.append(pytorch_rate(case, videos, bench.device, best))
            ours.append(our_rate(bench, case, videos, weights))
        bench.record(f"finetuning {case.name}, against PyTorch", statistics.median(ratios(ours, theirs)), "times")
        cells = {"Case": case.name, "Batch": str(case.batch), "Reelmark": middle(ours), "PyTorch": middle(theirs)}
        rows.append(cells | {"Ratio": spread(ratios(ours, theirs)), "PyTorch's best": best})
    torch.distributed.destroy_process_group()
    if rows:
        print_table("Finetuning, in clips a second", rows)
