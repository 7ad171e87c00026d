"""The peak memory of loading a backbone from a whole training state, over that of the bare process."""

from collections.abc import Iterator

import torch
import torchvision
from measure import BUILD, Bench, BenchError, print_table, run_measured, short
from torch import Tensor

Weights = dict[str, Tensor]


def r2plus1d() -> Weights:
    state = torchvision.models.video.r2plus1d_18().state_dict()
    return {key: value for key, value in state.items() if not key.startswith("fc.") and value.is_floating_point()}


def vit_b() -> Weights:
    def shapes() -> Iterator[tuple[str, tuple[int, ...]]]:
        layers = {"norm1": (768,), "norm2": (768,), "attn.proj": (768, 768)}
        layers |= {"mlp.fc1": (3072, 768), "mlp.fc2": (768, 3072)}
        yield from [("patch_embed.proj.weight", (768, 3, 2, 16, 16)), ("patch_embed.proj.bias", (768,))]
        for block in (f"blocks.{i}" for i in range(12)):
            yield f"{block}.attn.qkv.weight", (2304, 768)
            yield from ((f"{block}.attn.{part}_bias", (768,)) for part in "qv")
            for name, shape in layers.items():
                yield from [(f"{block}.{name}.weight", shape), (f"{block}.{name}.bias", shape[:1])]

    return {key: torch.full(shape, 0.01) for key, shape in shapes()}


def training_state(weights: Weights) -> dict[str, object]:
    """As MoCo saves it with Adam: four times the backbone."""
    both = {f"module.encoder_{side}.{key}": value.clone() for side in "qk" for key, value in weights.items()}
    moments = [{"exp_avg": value.clone(), "exp_avg_sq": value.clone()} for value in weights.values()]
    return {"state_dict": both, "optimizer": {"state": dict(enumerate(moments))}}


def run(bench: Bench) -> None:
    file = bench.scratch / "checkpoint.pth"

    def peak(use: str) -> float:
        return run_measured([str(BUILD / "loading"), str(file), use])[1]

    bare = peak("bare")
    rows, ratios = [], []
    for name, make in {"R(2+1)D-18": r2plus1d, "ViT-B": vit_b}.items():
        weights = make()
        backbone = 4 * sum(value.numel() for value in weights.values()) / 1e6
        strided = {key: value.half().transpose(0, -1).contiguous().transpose(0, -1) for key, value in weights.items()}
        for kind, tensors in {"fp32": weights, "fp16, strided": strided}.items():
            for old_format in (False, True):
                torch.save(training_state(tensors), file, _use_new_zipfile_serialization=not old_format)
                row = {"Backbone": name, "Tensors": kind, "Format": "old" if old_format else "zip"}
                row |= {"File, MB": short(file.stat().st_size / 1e6), "In fp32, MB": short(backbone)}
                for use in ("frozen", "tunable"):
                    ratios.append((peak(use) - bare) / backbone)
                    row[f"Peak over it, {use}"] = f"{ratios[-1]:.2f}"
                rows.append(row)
    file.unlink()
    print_table("Loading a checkpoint on the CPU, in one round", rows)
    if max(ratios) > 2:
        raise BenchError(f"loading a checkpoint took {max(ratios):.2f} times the backbone")
