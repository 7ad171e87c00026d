"""Extraction from end to end, and its ceilings."""

import copy
import functools
import json
import statistics
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field

import h5py
import peers
import torch
from frames import Videos, installed_decoders
from measure import BUILD, CORES, Bench, BenchError, document, log, middle, print_table, ratios, short, spread, timed
from torch.utils.flop_counter import FlopCounterMode
from work import CASES, Case, Network, dataset_of, distinct_copies, find_video

PRECISION = {"cpu": "fp32", "cuda": "fp16"}
BATCH_BYTES = {"cpu": 0, "cuda": 64 << 20}
TOLERANCE = {"cpu": 0.02, "cuda": 0.05}


def matrix_rate(device: str) -> float:
    """The best FLOP/s of a large product. On a CPU, of one core's, times the cores."""
    torch.set_num_threads(1)
    size, precision, units = (8192, torch.float16, 1) if device == "cuda" else (2048, torch.float32, len(CORES))
    matrix = torch.randn(size, size, device=device, dtype=precision)
    products: list[Callable[[torch.Tensor], torch.Tensor]] = [matrix.matmul]
    if device == "cpu":
        products.append(peers.OneDnnLinear(torch.nn.Linear(size, size)))

    def finished(product: Callable[[torch.Tensor], torch.Tensor]) -> float:
        return product(matrix)[0, 0].item()

    seconds = min(timed(functools.partial(finished, product))[0] for product in products * 12)
    return units * 2 * size**3 / seconds


def operations(network: Network, pixels: torch.Tensor) -> int:
    with FlopCounterMode(display=False) as counter:
        copy.deepcopy(network).to("meta")(pixels[None].to("meta", torch.float32))
    return counter.get_total_flops()


def disagreement(ours: torch.Tensor, theirs: torch.Tensor) -> float:
    """The worst distance between the two sides' features of one input, relative to their length."""
    return ((ours - theirs).norm(dim=-1) / theirs.norm(dim=-1)).max().item()


def matched(ours: torch.Tensor, theirs: torch.Tensor) -> bool:
    """Untrained networks give similar features for any input, so each of ours must also be near its own."""
    distances = torch.cdist(ours[0].flatten(0, 1).double(), theirs[0].flatten(0, 1).double())
    return bool((distances.diagonal() <= 2 * distances.amin(1) + 1e-5 * ours.norm(dim=-1).max()).all())


@dataclass
class Measured:
    """Videos a second for each side, round by round, and the table's other cells."""

    rates: dict[str, list[float]] = field(default_factory=lambda: {"Reelmark": [], "stock": [], "tuned": []})
    speed: dict[str, str] = field(default_factory=dict)
    ceilings: dict[str, str] = field(default_factory=dict)

    def lead(self, peer: str) -> list[float]:
        return ratios(self.rates["Reelmark"], self.rates[peer])


class Race:
    def __init__(self, bench: Bench, case: Case, recipes: dict[str, tuple[peers.Recipe, float]]) -> None:
        self.bench, self.case = bench, case
        self.originals = [find_video(bench.videos, pattern) for pattern in case.videos]
        self.paths = distinct_copies(self.originals, case.copies[bench.device], bench.scratch / "videos")
        self.networks = [Network(case.network, seed) for seed in range(case.checkpoints)]
        self.weights = [each.save(bench.scratch / f"{case.network}-{i}") for i, each in enumerate(self.networks)]

        self.common, fastest = {}, {}
        for path in self.originals:
            sequential = "av" if "av" in installed_decoders() else "cv2"
            expected = Videos(case, [path], {path.suffix: sequential})[0]
            seconds = peers.decoding_seconds(case, path, expected)
            log(f"{case.name}, {path.name}: " + ", ".join(f"{name} {each:.3f} s" for name, each in seconds.items()))
            self.common[path.suffix], fastest[path.suffix] = next(iter(seconds)), min(seconds, key=seconds.__getitem__)
        self.input = expected[0]
        example = torch.stack([self.input] * max(1, BATCH_BYTES[bench.device] // self.input.numel())).to(bench.device)
        if case.network not in recipes:
            recipes[case.network] = peers.best_recipe(self.networks[0], example, bench.device)
        self.recipe, self.compile_seconds = recipes[case.network]
        self.tuned = peers.Tuned(
            Videos(case, self.paths, fastest), peers.Engine(self.recipe, self.networks, example, bench.device)
        )

    def ours(self) -> tuple[float, torch.Tensor]:
        settings = self.case.view() | {"precision": PRECISION[self.bench.device]}
        job = document(
            models={f"m{i}": {"weights": folder} | settings for i, folder in enumerate(self.weights)},
            datasets={"videos": dataset_of(self.paths, self.bench.scratch / "videos.csv")},
        )
        run = self.bench.reelmark("extract", job)
        features = []
        for i in range(self.case.checkpoints):
            with h5py.File(run.out / f"features/m{i}/videos.h5") as file:
                features.append(torch.from_numpy(file["features"][:]))
        return sum(run.phases[name] for name in ("planning", "extracting", "exporting")), torch.stack(features)

    def stock(self) -> torch.Tensor:
        return peers.stock(self.case, self.paths, self.networks, self.common, self.bench.device)

    def our_ceilings(self) -> dict[str, float]:
        settings = document(
            weights=self.weights[0],
            view=self.case.view(),
            videos=self.originals,
            device="cuda:0" if self.bench.device == "cuda" else "cpu",
            precision=PRECISION[self.bench.device],
            threads=len(CORES),
            seconds=5,
        )
        return json.loads(subprocess.check_output([BUILD / "ceilings", settings]))

    def run(self, flop_rate: float) -> Measured:
        measured, worst = Measured(), 0.0
        for _ in range(self.bench.repeats):
            rounds = {"Reelmark": self.ours(), "stock": timed(self.stock), "tuned": timed(self.tuned)}
            log(f"{self.case.name}: " + ", ".join(f"{side} {each[0]:.1f} s" for side, each in rounds.items()))
            for side, (seconds, features) in rounds.items():
                measured.rates[side].append(len(self.paths) / seconds)
                difference = disagreement(rounds["Reelmark"][1], features)
                if not difference <= TOLERANCE[self.bench.device]:
                    raise BenchError(f"{self.case.name}: the features of {side} differ from ours by {difference:.2g}")
                if not matched(rounds["Reelmark"][1], features):
                    raise BenchError(f"{self.case.name}: {side} has our features in another order")
                worst = max(worst, difference)
        measured.speed = {"Case": self.case.name, "Videos": str(len(self.paths))}
        measured.speed |= {f"{side}, videos/s": middle(rates) for side, rates in measured.rates.items()}
        measured.speed |= {f"× {peer}": spread(measured.lead(peer)) for peer in ("stock", "tuned")}
        measured.speed |= {"Features differ by": f"{worst:.1e}"}
        measured.ceilings = self.describe_ceilings(statistics.median(measured.rates["Reelmark"]), flop_rate)
        return measured

    def describe_ceilings(self, reached: float, flop_rate: float) -> dict[str, str]:
        ours = self.our_ceilings()
        their_model = self.tuned.engine.inputs_per_second(5) * self.case.checkpoints
        passes = [timed(lambda: sum(1 for _ in self.tuned.loader))[0] for _ in range(3)]
        model_ceiling = ours["inputs_per_second"] / ours["distinct_inputs_per_video"] / self.case.checkpoints
        their_decoding = len(self.paths) / min(passes)
        our_flop_rate = ours["inputs_per_second"] * operations(self.networks[0], self.input)
        return {
            "Case": self.case.name,
            "Decoding, videos/s (tuned)": f"{short(ours['videos_per_second'])} ({short(their_decoding)})",
            "Model, inputs/s (tuned)": f"{short(ours['inputs_per_second'])} ({short(their_model)})",
            "Of the matrix rate": f"{our_flop_rate / flop_rate:.0%}",
            "Distinct inputs a video": f"{ours['distinct_inputs_per_video']:.3g}",
            "Of the lower ceiling": f"{reached / min(model_ceiling, ours['videos_per_second']):.0%}",
            "Tuned recipe (to compile)": f"{self.recipe.name} ({self.compile_seconds:.0f} s)",
        }


def run(bench: Bench) -> None:
    names = [case.name for case in CASES]
    if not set(bench.cases) <= set(names):
        raise BenchError(f"the cases are {', '.join(names)}")
    flop_rate = matrix_rate(bench.device)
    recipes: dict[str, tuple[peers.Recipe, float]] = {}
    cases = [Race(bench, case, recipes).run(flop_rate) for case in CASES if case.name in (bench.cases or names)]
    print_table(f"Extraction in {PRECISION[bench.device]}", [case.speed for case in cases])
    for peer in ("stock", "tuned"):
        rounds = zip(*(case.lead(peer) for case in cases), strict=True)
        print(f"\nGeometric mean: {spread(map(statistics.geometric_mean, rounds))} × {peer}")
    print_table(f"Ceilings; matrix products run at {short(flop_rate / 1e9)} GFLOP/s", [case.ceilings for case in cases])
