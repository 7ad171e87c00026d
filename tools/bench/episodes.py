"""10,000 episodes on one thread, with three matchers."""

import functools
import math
import random
from collections.abc import Callable

import torch
from measure import Bench, BenchError, document, middle, print_table, ratios, spread, timed, write_features
from torch import Tensor
from torch.nn.functional import normalize, pad

CLASSES, MEMBERS, EPISODES, WAYS = 24, 100, 10_000, 5
SOFTNESS = 0.1

# From queries [ways, ...] and supports [ways, shots, ...] to [queries, ways].
Logits = Callable[[Tensor, Tensor], Tensor]


def prototype(queries: Tensor, supports: Tensor) -> Tensor:
    return normalize(queries, dim=1) @ normalize(supports.mean(1), dim=1).T


def frame_costs(queries: Tensor, supports: Tensor) -> Tensor:
    """[queries, supports, query frame, support frame]"""
    rows, columns = queries.flatten(0, 1), supports.flatten(0, 1)
    cosines = rows @ columns.T / (rows.norm(dim=1)[:, None] * columns.norm(dim=1) + 0.01)
    return (1 - cosines).view(len(queries), -1, len(supports), supports.shape[1]).transpose(1, 2)


def bimhm(queries: Tensor, supports: Tensor) -> Tensor:
    costs = frame_costs(queries, supports.mean(1))
    return -(costs.amin(3).sum(2) + costs.amin(2).sum(2))


def by_cells(costs: Tensor) -> Tensor:
    """The recursion as it is published: a cell at a time, for all pairs of videos at once."""
    costs = pad(costs, (1, 1)) / -SOFTNESS
    total = torch.zeros_like(costs)
    total[..., 0, :] = costs[..., 0, :].cumsum(-1)
    for i in range(1, costs.shape[-2]):
        for j in range(1, costs.shape[-1]):
            best = torch.logaddexp(total[..., i - 1, j - 1], total[..., i, j - 1])
            if j in (1, costs.shape[-1] - 1):
                best = torch.logaddexp(best, total[..., i - 1, j])
            total[..., i, j] = costs[..., i, j] + best
    return -SOFTNESS * total[..., -1, -1]


def otam(queries: Tensor, supports: Tensor) -> Tensor:
    costs = frame_costs(queries, supports.flatten(0, 1))
    return -(by_cells(costs) + by_cells(costs.mT)).view(len(queries), WAYS, -1).mean(2)


def otam_by_columns(queries: Tensor, supports: Tensor) -> Tensor:
    """Reelmark's own arrangement of the recursion, with both directions at once."""
    costs = frame_costs(queries, supports.flatten(0, 1))
    first, *rest = (torch.stack([costs, costs.mT]).permute(4, 3, 0, 1, 2) / -SOFTNESS).contiguous()
    two = torch.tensor(math.log(2))
    for i in range(1, len(first)):
        first[i] += torch.logaddexp(first[i - 1], two)
    for column in rest:
        first[1:] = torch.logaddexp(first[:-1], first[1:])
        first += column
    first[:-1] += two
    return first.logsumexp(0).sum(0).view(len(queries), WAYS, -1).mean(2)


def one_at_a_time(logits: Logits, features: Tensor, shots: int) -> tuple[float, float]:
    """The accuracy and its interval."""
    truth = torch.arange(WAYS)
    accuracies = []
    for _ in range(EPISODES):
        labels = random.sample(range(CLASSES), WAYS)
        rows = [random.sample(range(label * MEMBERS, (label + 1) * MEMBERS), shots + 1) for label in labels]
        videos = features[torch.tensor(rows)]
        accuracies.append((logits(videos[:, shots], videos[:, :shots]).argmax(1) == truth).sum().item() / WAYS)
    scores = torch.tensor(accuracies)
    return scores.mean().item(), 1.96 * scores.std().item() / EPISODES**0.5


def write_dataset(bench: Bench) -> tuple[dict[str, object], Tensor]:
    torch.manual_seed(0)
    labels = torch.arange(CLASSES).repeat_interleave(MEMBERS)
    steps = torch.randn(len(labels), 8, 768) + 0.08 * torch.randn(CLASSES, 1, 768)[labels]
    write_features(bench.scratch / "episodes.h5", "steps", steps, labels, ["test"] * len(labels))
    return {"format": "features", "annotations": bench.scratch / "episodes.h5"}, steps


def time_ours(bench: Bench, dataset: dict[str, object], matcher: str, shots: int) -> tuple[float, float]:
    """What one more evaluation adds to a run, and the accuracy."""
    further = 50 if matcher == "prototype" else 5
    evaluation = {"task": "few_shot", "matcher": matcher, "shots": shots}
    few, many = (
        bench.reelmark(
            "run",
            document(datasets={"d": dataset}, evaluations={"e": evaluation | {"seed": list(range(count))}}),
            *("--threads", "1", "--device", "cpu"),
        )
        for count in (1, 1 + further)
    )
    return (many.seconds - few.seconds) / further, few.results()["results"][0]["metrics"]["accuracy"]["value"]


def run(bench: Bench) -> None:
    dataset, steps = write_dataset(bench)
    torch.set_num_threads(1)
    peers: dict[str, list[Logits]] = {"prototype": [prototype], "bimhm": [bimhm], "otam": [otam, otam_by_columns]}
    rows = []
    for matcher, loops in peers.items():
        if bench.cases and matcher not in bench.cases:
            continue
        features = steps.mean(1) if matcher == "prototype" else steps
        for shots in (1, 5):
            ours = []
            theirs: dict[Logits, list[float]] = {loop: [] for loop in loops}
            for _ in range(bench.repeats):
                seconds, our_accuracy = time_ours(bench, dataset, matcher, shots)
                ours.append(seconds)
                for loop in loops:
                    seconds, (accuracy, interval) = timed(functools.partial(one_at_a_time, loop, features, shots))
                    theirs[loop].append(seconds)
                    if abs(our_accuracy - accuracy) > 3 * interval:
                        raise BenchError(
                            f"{matcher}: the accuracies are {our_accuracy:.4f} and {accuracy:.4f} ± {interval:.4f}"
                        )
            rows += [
                {
                    "Loop": loop.__name__,
                    "Shots": str(shots),
                    "Reelmark, ms": middle(1000 * each for each in ours),
                    "PyTorch, ms": middle(1000 * each for each in times),
                    "Ratio": spread(ratios(times, ours)),
                    "Accuracy": f"{our_accuracy:.1%}",
                }
                for loop, times in theirs.items()
            ]
    print_table("10,000 episodes on one thread", rows)
