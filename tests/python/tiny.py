"""A tiny network and dataset, and what PyTorch alone computes from them."""

import json
import subprocess
import time
from pathlib import Path

import numpy as np
import reelmark
import torch
from torch import nn

ROOT = Path(__file__).resolve().parents[2]
CLASSES = ["blue", "green", "red"]
# The clips have the view's size and length, so the network sees them whole. The colours are far from ImageNet's.
SPEC = reelmark.ModuleSpec(
    input_axes="bcthw", frames=4, crop=16, mean=(0.1, 0.5, 0.9), std=(0.9, 0.2, 0.5), view={"resize": 16}
)
NEAREST = {"only": "knn", "set": {"evaluations.knn.neighbours": 1}}
ENDLESS = {"only": "linear", "set": {"evaluations.linear.epochs": 100_000, "evaluations.linear.batch_size": 1}}


def network(seed=0):
    torch.manual_seed(seed)
    layers = nn.Conv3d(3, 8, 3), nn.BatchNorm3d(8), nn.ReLU(), nn.Dropout(0.3), nn.AdaptiveAvgPool3d(1), nn.Flatten()
    return nn.Sequential(*layers)


def draw_clips():
    """By path. A class shows only faintly in its colour, so that different networks score differently."""
    random = np.random.default_rng(1)
    return {
        f"{split}/{name}/{split}-{name}-{letter}.avi": (
            random.integers(0, 100, (4, 16, 16, 3)) + random.integers(0, 100, 3) + 50 * np.eye(3)[2 - label]
        ).astype(np.uint8)
        for split in ("train", "test")
        for label, name in enumerate(CLASSES)
        for letter in "abcdefgh"
    }


CLIPS = draw_clips()


def features_of(module, ids):
    pixels = torch.from_numpy(np.stack([CLIPS[name] for name in ids])) / 255
    clips = ((pixels - torch.tensor(SPEC.mean)) / torch.tensor(SPEC.std)).permute(0, 4, 1, 2, 3)
    was_training = module.training
    with torch.no_grad():
        features = module.eval()(clips)
    module.train(was_training)
    return features


def nearest_classes(module):
    """For each test clip, the class of the nearest training clip by cosine."""
    train, test = ([name for name in CLIPS if name.startswith(split)] for split in ("train", "test"))
    known, asked = (nn.functional.normalize(features_of(module, ids)) for ids in (train, test))
    return {name: train[near].split("/")[1] for name, near in zip(test, (asked @ known.T).argmax(1), strict=True)}


def nearest_accuracy(module):
    return np.mean([name.split("/")[1] == guess for name, guess in nearest_classes(module).items()])


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def state_of(out):
    file = Path(out, "status.json")
    return json.loads(file.read_text())["state"] if file.exists() else None


def program(*arguments):
    return subprocess.run(["reelmark", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def inspect(file, *arguments):
    return json.loads(program("inspect", file, "--json", *arguments))
