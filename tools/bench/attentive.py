"""The attentive probe on cached tokens of the size of V-JEPA 2 ViT-L's, beside a plain PyTorch probe."""

import functools
import itertools

import h5py
import torch
from measure import CORES, Bench, BenchError, document, middle, print_table, ratios, spread, timed
from torch import Tensor, nn

HEADS, BATCH, EPOCHS = 16, 32, 3
GRIDS = {"One probe": ([0.001], [0.01]), "The default grid of six": ([0.003, 0.001, 0.0003], [0.01, 0.4])}


class Probe(nn.Module):
    """The same function as ours, written as usual: every token gets a key and a value."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.query = nn.Parameter(0.02 * torch.randn(1, 1, width))
        self.norm = nn.LayerNorm(width)
        self.to_query = nn.Linear(width, width)
        self.to_key_value = nn.Linear(width, 2 * width)
        layers = [nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)]
        self.mlp = nn.Sequential(*layers)
        self.classifier = nn.Linear(width, classes)

    def forward(self, tokens: Tensor) -> Tensor:
        query = self.to_query(self.query).expand(len(tokens), -1, -1).unflatten(2, (HEADS, -1)).transpose(1, 2)
        key, value = self.to_key_value(self.norm(tokens)).unflatten(2, (2, HEADS, -1)).permute(2, 0, 3, 1, 4)
        pooled = self.query[0] + nn.functional.scaled_dot_product_attention(query, key, value).flatten(1)
        return self.classifier(pooled + self.mlp(pooled))


def train_and_test(tokens: Tensor, labels: Tensor, is_train: Tensor, grid: list[tuple[float, float]]) -> None:
    """The tokens are already on the device."""
    autocast = torch.autocast("cuda", torch.bfloat16, enabled=tokens.is_cuda)
    probes = [Probe(tokens.shape[2], int(labels.max()) + 1).to(tokens.device) for _ in grid]
    groups = [
        {"params": probe.parameters(), "lr": lr, "weight_decay": decay}
        for probe, (lr, decay) in zip(probes, grid, strict=True)
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    train = is_train.nonzero()[:, 0]
    for _ in range(EPOCHS):
        for rows in train[torch.randperm(len(train))].split(BATCH):
            batch = tokens[rows].float()
            for probe in probes:
                with torch.enable_grad(), autocast:
                    nn.functional.cross_entropy(probe(batch), labels[rows]).backward()
            optimiser.step()
            optimiser.zero_grad()
    for probe, rows in itertools.product(probes, (~is_train).nonzero()[:, 0].split(BATCH)):
        with autocast:
            probe(tokens[rows].float()).argmax(1).cpu()


def run(bench: Bench) -> None:
    torch.set_num_threads(len(CORES))
    # The backbone is not timed, so one narrow block will do.
    width = 64 if bench.size == "tiny" else 1024
    config = {"hidden_size": width, "num_hidden_layers": 1, "intermediate_size": 16}
    tables = {
        "models": {"m": {"weights": "random", "architecture": "vjepa2", "config": config}},
        "datasets": {"d": {"format": "synthetic", "videos_per_class": 6 if bench.device == "cpu" else 150}},
    }
    out = bench.reelmark("extract", document(**tables), "--tokens", cache="attentive").out
    with h5py.File(out / "features/m/d.h5") as file:
        tokens = torch.from_numpy(file["tokens"][:]).flatten(1, 4).to(bench.device)
        labels = torch.from_numpy(file["labels"][:]).to(bench.device)
        is_train = torch.from_numpy(file["split"][:] == b"train").to(bench.device)

    rows = []
    seeds = itertools.count()  # Another seed is another training, on the same cached tokens.
    for name, (rates, decays) in GRIDS.items():
        keys = {"task": "attentive", "learning_rates": rates, "weight_decays": decays, "select": "test_folds"}
        plain = functools.partial(train_and_test, tokens, labels, is_train, list(itertools.product(rates, decays)))
        ours, theirs = [], []
        for _ in range(bench.repeats):
            evaluation = {**keys, "epochs": EPOCHS, "batch_size": BATCH, "seed": next(seeds)}
            results = bench.reelmark(
                "run", document(**tables, evaluations={"e": evaluation}), cache="attentive"
            ).results()
            if results["work"]["features_computed"] > 0:
                raise BenchError("attentive: the tokens were not cached")
            ours.append(results["results"][0]["seconds"])
            theirs.append(timed(plain)[0])
        cells = {"Reelmark, s": middle(ours), "PyTorch, s": middle(theirs), "Ratio": spread(ratios(theirs, ours))}
        rows.append({"Probes": name, **cells})
    shape = f"{tokens.shape[1]:,} × {width:,}"
    print_table(f"{EPOCHS} epochs on {int(is_train.sum())} videos of {shape} tokens, and a test", rows)
