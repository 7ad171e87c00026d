"""10,000 prototype episodes on one thread."""

import functools
import random

import torch
from measure import Bench, BenchError, document, middle, print_table, ratios, spread, timed, write_features

CLASSES, MEMBERS, EPISODES, WAYS = 24, 100, 10_000, 5
FURTHER = 50  # Evaluations, whose added time is divided by their number.


def one_at_a_time(means: torch.Tensor, shots: int) -> tuple[float, float]:
    """The accuracy and its interval. The frames are already averaged."""
    truth = torch.arange(WAYS)
    accuracies = []
    for _ in range(EPISODES):
        labels = random.sample(range(CLASSES), WAYS)
        rows = [random.sample(range(label * MEMBERS, (label + 1) * MEMBERS), shots + 1) for label in labels]
        videos = means[torch.tensor(rows)]
        prototypes = torch.nn.functional.normalize(videos[:, :shots].mean(1), dim=1)
        logits = torch.nn.functional.normalize(videos[:, shots], dim=1) @ prototypes.T
        accuracies.append((logits.argmax(1) == truth).sum().item() / WAYS)
    scores = torch.tensor(accuracies)
    return scores.mean().item(), 1.96 * scores.std().item() / EPISODES**0.5


def write_dataset(bench: Bench) -> tuple[dict[str, object], torch.Tensor]:
    torch.manual_seed(0)
    labels = torch.arange(CLASSES).repeat_interleave(MEMBERS)
    steps = torch.randn(len(labels), 8, 768) + 0.08 * torch.randn(CLASSES, 1, 768)[labels]
    write_features(bench.scratch / "episodes.h5", "steps", steps, labels, ["test"] * len(labels))
    return {"format": "features", "annotations": bench.scratch / "episodes.h5"}, steps.mean(1)


def run(bench: Bench) -> None:
    dataset, means = write_dataset(bench)
    torch.set_num_threads(1)
    rows = []
    for shots in (1, 5):
        ours, theirs = [], []
        for _ in range(bench.repeats):
            few, many = (
                bench.reelmark(
                    "run",
                    document(
                        datasets={"d": dataset},
                        evaluations={"e": {"task": "few_shot", "shots": shots, "seed": list(range(count))}},
                    ),
                    *("--threads", "1", "--device", "cpu"),
                )
                for count in (1, 1 + FURTHER)
            )
            ours.append((many.seconds - few.seconds) / FURTHER)
            seconds, (accuracy, interval) = timed(functools.partial(one_at_a_time, means, shots))
            theirs.append(seconds)
        our_accuracy = few.results()["results"][0]["metrics"]["accuracy"]["value"]
        if abs(our_accuracy - accuracy) > 3 * interval:
            raise BenchError(f"episodes: the accuracies are {our_accuracy:.4f} and {accuracy:.4f} ± {interval:.4f}")
        rows.append(
            {
                "Shots": str(shots),
                "Reelmark, ms": middle(1000 * each for each in ours),
                "PyTorch, ms": middle(1000 * each for each in theirs),
                "Ratio": spread(ratios(theirs, ours)),
                "Accuracies": f"{our_accuracy:.1%}, {accuracy:.1%}",
            }
        )
    print_table("10,000 episodes on one thread", rows)
