"""The linear probe's default search, on features the size of Something-Something v2's."""

import functools
import itertools
from dataclasses import dataclass

import torch
from measure import CORES, Bench, BenchError, document, log, middle, print_table, ratios, spread, timed, write_features

TRAIN, VAL, TEST, WIDTH, CLASSES = 170_000, 10_000, 25_000, 768, 174
EQUAL = 0.005  # Accuracies this close count as equal: the test split's interval is ± 0.006.


def make_features() -> tuple[torch.Tensor, torch.Tensor]:
    """Overlapping classes, with variances that fall as 1 / rank, as those of networks' features do."""
    torch.manual_seed(0)
    labels = torch.randint(CLASSES, (TRAIN + VAL + TEST,))
    latent = torch.randn(len(labels), WIDTH) + 0.11 * torch.randn(CLASSES, WIDTH)[labels]
    axes = torch.linalg.qr(torch.randn(WIDTH, WIDTH))[0] / torch.arange(1, WIDTH + 1).sqrt()[:, None]
    return latent @ axes * (0.3 * torch.randn(WIDTH)).exp() + torch.randn(WIDTH), labels


@dataclass
class Loop:
    """One head after another, with the features on the device, by Adam with cosine decay."""

    features: torch.Tensor
    labels: torch.Tensor

    def scaled(self, standardise: bool) -> torch.Tensor:
        variance, mean = torch.var_mean(self.features[:TRAIN], 0)
        return (self.features - mean) / (variance if standardise else variance.mean()).sqrt()

    def accuracies(self, inputs: torch.Tensor, decay: float, rate: float, epochs: int) -> tuple[float, float]:
        """On the validation and the test split."""
        head = torch.nn.Linear(WIDTH, CLASSES, device=inputs.device)
        groups = [{"params": [head.weight.zero_()], "weight_decay": decay}, {"params": [head.bias]}]
        optimiser = torch.optim.Adam(groups, rate, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * -(-TRAIN // 1024))
        with torch.enable_grad():
            for _ in range(epochs):
                for rows in torch.randperm(TRAIN, device=inputs.device).split(1024):
                    optimiser.zero_grad()
                    torch.nn.functional.cross_entropy(head(inputs[rows]), self.labels[rows]).backward()
                    optimiser.step()
                    schedule.step()
        hits = (head(inputs[TRAIN:]).argmax(1) == self.labels[TRAIN:]).float()
        return hits[:VAL].mean().item(), hits[VAL:].mean().item()

    def search(self, grid: dict[str, list], rate: float, epochs: int) -> float:
        heads = []
        for standardise in grid["standardise"]:
            inputs = self.scaled(standardise)
            heads += [self.accuracies(inputs, decay, rate, epochs) for decay in grid["weight_decay"]]
        return max(heads)[1]

    def shortest_schedule(self, chosen: dict, target: float) -> tuple[float, int]:
        """The rate and the fewest epochs at which the winning head reaches our accuracy. It is not timed."""
        inputs = self.scaled(chosen["standardise"])
        for epochs, rate in itertools.product((1, 2, 3, 4, 6, 8, 12, 16, 24, 32), (0.001, 0.003, 0.01, 0.03)):
            accuracy = self.accuracies(inputs, chosen["weight_decay"], rate, epochs)[1]
            log(f"linear, {epochs} epochs at {rate}: {accuracy:.2%} against our {target:.2%}")
            if accuracy >= target - EQUAL:
                return rate, epochs
        raise BenchError("linear: the PyTorch loop does not reach our accuracy")


def run(bench: Bench) -> None:
    torch.set_num_threads(len(CORES))
    features, labels = make_features()
    file = bench.scratch / "linear.h5"
    write_features(file, "features", features, labels, ["train"] * TRAIN + ["val"] * VAL + ["test"] * TEST)
    job = document(datasets={"d": {"format": "features", "annotations": file}}, evaluations={"e": {"task": "linear"}})
    loop = Loop(features.to(bench.device), labels.to(bench.device))
    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(bench.repeats):
        row = bench.reelmark("run", job).results()["results"][0]
        our_accuracy = row["metrics"]["accuracy"]["value"]
        if not ours:
            rate, epochs = loop.shortest_schedule(row["chosen"], our_accuracy)
        seconds, accuracy = timed(functools.partial(loop.search, row["settings"]["search"], rate, epochs))
        if accuracy > our_accuracy + EQUAL:
            raise BenchError(f"linear: the PyTorch loop reaches {accuracy:.2%}, and we only {our_accuracy:.2%}")
        ours.append(row["seconds"])
        theirs.append(seconds)
    cells = {"Reelmark, s": middle(ours), "PyTorch, s": middle(theirs), "Ratio": spread(ratios(theirs, ours))}
    cells |= {"Accuracies": f"{our_accuracy:.2%}, {accuracy:.2%}", "PyTorch's epochs": str(epochs)}
    print_table(f"Linear search on {TRAIN:,} × {WIDTH} features", [cells])
