"""Extraction in PyTorch: as most people write it, and as well as it can be written."""

import copy
import functools
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch
import torch._inductor.config
from frames import DistinctInputs, Videos, installed_decoders, normalised
from measure import BATCH_BYTES, CORES, Bench, BenchError, log, timed
from onednn import OneDnnLinear
from torch.utils.data import DataLoader
from work import Case, Network

PATIENCE = 300  # Seconds, after which a stuck worker is an error.


def stock(
    case: Case, paths: list[Path], networks: list[Network], decoders: dict[str, str], device: str
) -> torch.Tensor:
    """[checkpoints, videos, views, D]. A sweep is the script once for each checkpoint."""
    torch.set_num_threads(len(CORES))
    loader = DataLoader(
        Videos(case, paths, decoders, normalise=True),
        batch_size=max(1, 8 // (case.clips * case.crops)),
        num_workers=min(8, len(CORES)),
        timeout=PATIENCE,
    )
    features = []
    for network in networks:
        network.to(device)
        features.append(torch.cat([network(batch.to(device).flatten(0, 1)).cpu() for batch in loader]))
    return torch.stack(features).unflatten(1, (len(paths), -1))


def decoding_seconds(case: Case, path: Path, expected: torch.Tensor) -> dict[str, float]:
    """For each decoder that gives the right frames of this file, the most common first."""
    torch.set_num_threads(1)
    seconds = {}
    for name in installed_decoders():
        read = functools.partial(Videos(case, [path], {path.suffix: name}).__getitem__, 0)
        try:
            error = (read().float() - expected).abs().mean((2, 3, 4)).max()
        except (RuntimeError, IndexError, OSError) as failure:
            log(f"{name} cannot read {path.name}: {str(failure).splitlines()[0]}")
            continue
        if error < 1:
            seconds[name] = min(timed(read)[0] for _ in range(2))
        else:
            log(f"{name} gives other frames of {path.name}")
    if not seconds:
        raise BenchError(f"no decoder gives the right frames of {path}")
    return seconds


@dataclass(frozen=True)
class Recipe:
    name: str
    options: dict[str, bool] | None  # For torch.compile. None is eager.
    side_by_side: bool = False  # A batch on each core, rather than all cores on one batch.
    onednn: bool = False  # For linear layers. PyTorch's choice is MKL, which leaves AVX-512 unused on AMD.
    backend: str = "inductor"


FROZEN = {"freezing": True, "cpp_wrapper": True}  # The C++ wrapper releases the GIL.
GRAPHS = {"freezing": True, "triton.cudagraphs": True}
COMPILED = {
    "cpu": Recipe("compiled, a batch a core", FROZEN, side_by_side=True),
    "cuda": Recipe("compiled, CUDA graphs", GRAPHS),
}
RECIPES = {
    "cpu": [
        Recipe("eager", None),
        Recipe("eager, a batch a core", None, side_by_side=True),
        COMPILED["cpu"],
        Recipe("eager on oneDNN, a batch a core", None, side_by_side=True, onednn=True),
        Recipe("compiled on oneDNN, a batch a core", FROZEN, side_by_side=True, onednn=True),
    ],
    "cuda": [
        Recipe("eager", None),
        COMPILED["cuda"],
        Recipe("autotuned, CUDA graphs", GRAPHS | {"max_autotune": True}),
    ],
}


def compiled_recipe(bench: Bench) -> Recipe:
    """The tiny size traces the network and stops there, since generating its code would take minutes."""
    return Recipe("traced", {}, backend="eager") if bench.size == "tiny" else COMPILED[bench.device]


def batch_size(device: str, input_bytes: int) -> int:
    return max(1, BATCH_BYTES[device] // input_bytes)


class FromBytes(torch.nn.Module):
    def __init__(self, network: Network, device: str, onednn: bool) -> None:
        super().__init__()
        self.precision = torch.float16 if device == "cuda" else torch.float32
        self.network = copy.deepcopy(network).to(device, self.precision)
        if network.name == "r2plus1d":
            self.network.to(memory_format=torch.channels_last_3d)
        for name, layer in list(self.network.named_modules()):
            if onednn and isinstance(layer, torch.nn.Linear):
                self.network.set_submodule(name, OneDnnLinear(layer))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.network(normalised(pixels).to(self.precision)).float()


class Engine:
    """Some networks, made ready by one recipe for batches like `example`."""

    def __init__(self, recipe: Recipe, networks: list[Network], example: torch.Tensor, device: str) -> None:
        torch.backends.cudnn.benchmark = True
        self.recipe, self.example, self.device = recipe, example, device
        self.workers = len(CORES) if recipe.side_by_side else 1
        # CUDA graphs keep their state in the thread that first used them, and assert in any other. So a lone
        # worker is the calling thread.
        self.pool = ThreadPoolExecutor(self.workers, initializer=self.claim_thread) if recipe.side_by_side else None
        self.models: list[Callable[[torch.Tensor], torch.Tensor]] = [
            FromBytes(each, device, recipe.onednn) for each in networks
        ]
        if recipe.options is not None:
            how = {"backend": recipe.backend, "options": recipe.options or None}
            self.models = [torch.compile(each, dynamic=False, **how) for each in self.models]
        self.preparation = timed(lambda: self.run([example]))[0]
        self.run([example] * 2 * self.workers)  # A CUDA graph is recorded only after a first call.

    def claim_thread(self) -> None:
        torch.get_num_threads()  # Or PyTorch's first call would set the thread's count anew.
        torch.set_num_threads(len(CORES) // self.workers)
        torch.set_grad_enabled(False)
        # Both are read from the compiling thread's settings, before the recipe's options apply.
        torch._inductor.config.freezing = "freezing" in (self.recipe.options or {})
        torch._dynamo.config.recompile_limit = 64

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        batch = batch.to(self.device, non_blocking=True)
        return torch.stack([model(batch).clone() for model in self.models])

    def run(self, batches: Iterable[torch.Tensor]) -> torch.Tensor:
        """[checkpoints, inputs, D]"""
        self.claim_thread()
        if self.pool is None:
            return torch.cat([self.forward(batch) for batch in batches], 1).cpu()
        running = []
        for batch in batches:
            running.append(self.pool.submit(self.forward, batch))
            if len(running) > 2 * self.workers:
                running[-2 * self.workers].result()
        return torch.cat([each.result() for each in running], 1).cpu()

    def inputs_per_second(self, seconds: float) -> float:
        def batches() -> Iterator[torch.Tensor]:
            end = time.perf_counter() + seconds
            while time.perf_counter() < end:
                yield from [self.example] * self.workers

        elapsed, features = timed(lambda: self.run(batches()))
        return features.shape[1] / elapsed


def best_recipe(network: Network, example: torch.Tensor, device: str) -> tuple[Recipe, float]:
    """And the seconds that it took to compile."""
    tried = []
    for recipe in RECIPES[device]:
        if recipe.onednn and not any(isinstance(layer, torch.nn.Linear) for layer in network.modules()):
            continue
        torch._dynamo.reset()
        try:
            engine = Engine(recipe, [network], example, device)
        except Exception as failure:  # The compiler's failures are of many kinds, failed assertions among them.
            log(f"{network.name}, {recipe.name}: {type(failure).__name__}: {' '.join(str(failure).splitlines()[:2])}")
            continue
        rate = max(engine.inputs_per_second(1) for _ in range(2))
        log(f"{network.name}, {recipe.name}: {rate:.3g} inputs/s, ready in {engine.preparation:.0f} s")
        tried.append((rate, recipe, engine.preparation))
    torch._dynamo.reset()
    if not tried:
        raise BenchError(f"PyTorch could not run {network.name} in any way")
    return max(tried, key=lambda each: each[0])[1:]


class Tuned:
    """Decodes once for all checkpoints, in workers that stay alive, and sends bytes in batches of one size."""

    def __init__(self, videos: Videos, engine: Engine) -> None:
        self.engine = engine
        self.loader = DataLoader(
            DistinctInputs(videos),
            batch_size=None,
            num_workers=len(CORES),
            persistent_workers=True,
            timeout=PATIENCE,
            pin_memory=engine.device == "cuda",
        )
        for _ in self.loader:  # Starts the workers.
            pass

    def batches(self, rows: list[torch.Tensor]) -> Iterator[torch.Tensor]:
        """Adds to `rows` where each video's views will be among the results."""
        size, seen = len(self.engine.example), 0
        waiting: list[torch.Tensor] = []
        for inputs, places in self.loader:
            rows.append(seen + places)
            seen += len(inputs)
            waiting.extend(inputs.to(self.engine.device, non_blocking=True))
            while len(waiting) >= size:
                yield torch.stack(waiting[:size])
                del waiting[:size]
        if waiting:
            yield torch.stack(waiting + waiting[-1:] * (size - len(waiting)))

    def __call__(self) -> torch.Tensor:
        rows: list[torch.Tensor] = []
        features = self.engine.run(self.batches(rows))
        return features[:, torch.stack(rows)]
