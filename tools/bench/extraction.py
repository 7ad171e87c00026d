"""Extraction from end to end, and its ceilings."""

import functools
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field

import h5py
import peers
import torch
from frames import Videos, installed_decoders
from matrix import matrix_rate
from measure import (
    CORES,
    PRECISION,
    TOLERANCE,
    Bench,
    BenchError,
    disagreement,
    document,
    log,
    middle,
    print_table,
    ratios,
    short,
    spread,
    timed,
)
from work import CASES, Case, Network, dataset_of, distinct_copies


def matched(ours: torch.Tensor, theirs: torch.Tensor) -> bool:
    """Untrained networks give similar features for any input, so each of ours must also be near its own."""
    distances = torch.cdist(ours[0].flatten(0, 1).double(), theirs[0].flatten(0, 1).double())
    return bool((distances.diagonal() <= 2 * distances.amin(1) + 1e-5 * ours.norm(dim=-1).max()).all())


@dataclass
class Measured:
    """Videos a second for each side, round by round, and the table's other cells."""

    rates: dict[str, list[float]] = field(default_factory=dict)
    speed: dict[str, str] = field(default_factory=dict)
    ceilings: dict[str, str] = field(default_factory=dict)

    def peers(self) -> list[str]:
        return [side for side in self.rates if side != "Reelmark"]

    def lead(self, peer: str) -> list[float]:
        return ratios(self.rates["Reelmark"], self.rates[peer])


class Race:
    def __init__(self, bench: Bench, case: Case, recipes: dict[str, tuple[peers.Recipe, float]]) -> None:
        self.bench, self.case = bench, case
        self.ceiling_seconds = 2 if bench.device == "cuda" else 5
        tiny = bench.size == "tiny"
        self.originals = [bench.video(pattern) for pattern in case.videos]
        self.paths = distinct_copies(self.originals, 1 if tiny else case.copies[bench.device], bench.scratch / "videos")
        self.networks = [Network(case.network, seed, tiny) for seed in range(case.checkpoints)]
        self.weights = [each.save(bench.scratch / f"{case.network}-{i}") for i, each in enumerate(self.networks)]

        self.common, fastest = {}, {}
        for path in self.originals:
            sequential = next((name for name in ("av", "cv2") if name in installed_decoders()), installed_decoders()[0])
            expected = Videos(case, [path], {path.suffix: sequential})[0]
            seconds = peers.decoding_seconds(case, path, expected)
            log(f"{case.name}, {path.name}: " + ", ".join(f"{name} {each:.3f} s" for name, each in seconds.items()))
            self.common[path.suffix], fastest[path.suffix] = next(iter(seconds)), min(seconds, key=seconds.__getitem__)
        self.input = expected[0]
        example = torch.stack([self.input] * peers.batch_size(bench.device, self.input.numel())).to(bench.device)
        if bench.size == "full" and case.network not in recipes:
            recipes[case.network] = peers.best_recipe(self.networks[0], example, bench.device)
        self.recipe, self.compile_seconds = recipes.get(case.network, (peers.compiled_recipe(bench), 0.0))
        self.videos, self.example = Videos(case, self.paths, fastest), example

    @functools.cached_property
    def tuned(self) -> peers.Tuned:
        return peers.Tuned(self.videos, peers.Engine(self.recipe, self.networks, self.example, self.bench.device))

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
        """On a GPU it takes only the first third of the videos, since it is so much slower."""
        paths = self.paths[: len(self.paths) // 3] if self.bench.device == "cuda" else self.paths
        return peers.stock(self.case, paths, self.networks, self.common, self.bench.device)

    def our_ceilings(self) -> dict[str, float]:
        return self.bench.program(
            "ceilings",
            weights=self.weights[0],
            view=self.case.view(),
            videos=self.originals,
            precision=PRECISION[self.bench.device],
            threads=len(CORES),
            seconds=self.ceiling_seconds,
        )

    def rounds(self) -> Iterator[tuple[str, float, torch.Tensor]]:
        """Each side's name, seconds and features. Reelmark goes first."""
        for _ in range(self.bench.repeats):
            yield "Reelmark", *self.ours()
            if self.bench.is_thorough():
                yield "stock", *timed(self.stock)
            yield "tuned", *timed(self.tuned)

    def run(self) -> Measured:
        measured, worst = Measured(), 0.0
        for side, seconds, features in self.rounds():
            measured.rates.setdefault(side, []).append(features.shape[1] / seconds)
            self.bench.record(f"{self.case.name}, {side}", features.shape[1] / seconds, "videos/s")
            if side == "Reelmark":
                ours = features
                continue
            difference = disagreement(ours[:, : features.shape[1]], features)
            if not difference <= TOLERANCE[self.bench.device]:
                raise BenchError(f"{self.case.name}: the features of {side} differ from ours by {difference:.2g}")
            if not matched(ours[:, : features.shape[1]], features):
                raise BenchError(f"{self.case.name}: {side} has our features in another order")
            worst = max(worst, difference)
        self.bench.record(f"{self.case.name}, against tuned", statistics.median(measured.lead("tuned")), "times")
        measured.speed = {"Case": self.case.name, "Videos": str(len(self.paths))}
        measured.speed |= {f"{side}, videos/s": middle(rates) for side, rates in measured.rates.items()}
        measured.speed |= {f"× {peer}": spread(measured.lead(peer)) for peer in measured.peers()}
        measured.speed |= {"Features differ by": f"{worst:.1e}"}
        if self.bench.is_thorough():
            measured.ceilings = self.describe_ceilings(statistics.median(measured.rates["Reelmark"]))
        return measured

    def describe_ceilings(self, reached: float) -> dict[str, str]:
        ours = self.our_ceilings()
        their_model = self.tuned.engine.inputs_per_second(self.ceiling_seconds) * self.case.checkpoints
        model_ceiling = ours["inputs_per_second"] / ours["distinct_inputs_per_video"] / self.case.checkpoints
        their_decoding = len(self.paths) / timed(lambda: sum(1 for _ in self.tuned.loader))[0]
        our_flop_rate = ours["inputs_per_second"] * self.networks[0].operations(self.input)
        log(f"{self.case.name}, our ceilings: {ours}")
        return {
            "Case": self.case.name,
            "Decoding, videos/s (tuned)": f"{short(ours['videos_per_second'])} ({short(their_decoding)})",
            "Without the GPU's decoders": short(ours["videos_per_second_on_cpu"]),
            "Model, inputs/s (tuned)": f"{short(ours['inputs_per_second'])} ({short(their_model)})",
            "Of the matrix rate": f"{our_flop_rate / matrix_rate(self.bench.device):.0%}",
            "Distinct inputs a video": f"{ours['distinct_inputs_per_video']:.3g}",
            "Of the lower ceiling": f"{reached / min(model_ceiling, ours['videos_per_second']):.0%}",
            "Tuned recipe (to compile)": f"{self.recipe.name} ({self.compile_seconds:.0f} s)",
        }


def run(bench: Bench) -> None:
    names = [case.name for case in CASES]
    if not set(bench.cases) <= set(names):
        raise BenchError(f"the cases are {', '.join(names)}")
    recipes: dict[str, tuple[peers.Recipe, float]] = {}
    cases = [Race(bench, case, recipes).run() for case in CASES if case.name in (bench.cases or names)]
    print_table(f"Extraction in {PRECISION[bench.device]}", [case.speed for case in cases])
    for peer in cases[0].peers():
        rounds = zip(*(case.lead(peer) for case in cases), strict=True)
        print(f"\nGeometric mean: {spread(map(statistics.geometric_mean, rounds))} × {peer}")
    if bench.is_thorough():
        title = f"Ceilings; matrix products run at {short(matrix_rate(bench.device) / 1e9)} GFLOP/s"
        print_table(title, [case.ceilings for case in cases])
