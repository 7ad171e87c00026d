"""How time and memory follow the ranks, the videos, the episodes and a video's length."""

import random
import subprocess
from collections.abc import Callable
from pathlib import Path

import episodes
from measure import CORES, Bench, BenchError, Run, document, middle, print_table, ratios, spread
from work import MIX, dataset_of, distinct_copies

CACHED_VIDEOS = 250_000
FULL = {"architecture": "dinov2_small", "weights": "random"}
# So small that everything else shows.
TINY = FULL | {"config": {"hidden_size": 64, "num_hidden_layers": 1, "patch_size": 32}}
CPU = ("--device", "cpu")


def extraction(bench: Bench, model: dict, videos: list[Path], *launcher: str) -> Run:
    job = document(models={"m": model}, datasets={"d": dataset_of(videos, bench.scratch / "videos.csv")})
    return bench.reelmark("extract", job, *CPU, launcher=launcher)


def compare(
    bench: Bench, title: str, phase: str, before: Callable[[], Run], after: Callable[[], Run]
) -> dict[str, str]:
    """Empty if --case names no word of the title."""
    if bench.cases and not set(bench.cases) & set(title.split()):
        return {}
    sides = list(zip(*((before(), after()) for _ in range(bench.repeats)), strict=True))
    seconds = [[run.phases[phase] for run in side] for side in sides]
    return {
        "Change": title,
        "Seconds": " to ".join(map(middle, seconds)),
        "After / before": spread(ratios(seconds[1], seconds[0])),
        "Peak MB": " to ".join(middle(run.megabytes for run in side) for side in sides),
    }


def growth(bench: Bench) -> list[dict[str, str]]:
    mix = [bench.video(pattern) for pattern in MIX]
    videos = distinct_copies(mix, 200, bench.scratch / "videos")
    longer = bench.scratch / "longer.mp4"
    subprocess.run(
        ["ffmpeg", "-v", "error", "-stream_loop", "9", "-i", mix[1], "-an", "-c", "copy", longer], check=True
    )
    short_ones, long_ones = (distinct_copies([video], 24, bench.scratch / "videos") for video in (mix[1], longer))
    dataset = episodes.write_dataset(bench)[0]

    def play(count: int) -> Run:
        evaluation = {"task": "few_shot", "shots": 5, "episodes": count}
        return bench.reelmark("run", document(datasets={"d": dataset}, evaluations={"e": evaluation}), *CPU)

    def sweep(count: int) -> Run:
        models = {f"m{seed}": TINY | {"seed": seed, "frames": 1, "resize": 32, "crop": 32} for seed in range(count)}
        clips = dataset_of(videos[:60], bench.scratch / "videos.csv", classes=5)
        job = document(models=models, datasets={"d": clips}, evaluations={"e": {"task": "few_shot"}})
        done = bench.reelmark("run", job, *CPU)
        done.phases["all"] = done.seconds
        return done

    rows = [
        compare(
            bench,
            "60 to 600 videos",
            "extracting",
            lambda: extraction(bench, TINY, videos[:60]),
            lambda: extraction(bench, TINY, videos),
        ),
        compare(
            bench,
            "Videos 10 times as long",
            "extracting",
            lambda: extraction(bench, TINY, short_ones),
            lambda: extraction(bench, TINY, long_ones),
        ),
        compare(bench, "100,000 to a million episodes", "evaluating", lambda: play(10**5), lambda: play(10**6)),
        compare(bench, "50 to 500 checkpoints", "all", lambda: sweep(50), lambda: sweep(500)),
    ]
    if len(CORES) > 1:
        one = f"taskset -c {CORES[0]}".split()
        two = f"taskset -c {CORES[0]},{CORES[1]} mpirun -n 2 --bind-to none --oversubscribe".split()
        two += ["--mca", "pml", "ob1", "--mca", "btl", "self,sm"]
        rows.append(
            compare(
                bench,
                "One rank and core to two",
                "extracting",
                lambda: extraction(bench, FULL, videos[:18], *one),
                lambda: extraction(bench, FULL, videos[:18], *two),
            )
        )
    return [row for row in rows if row]


def rerun(bench: Bench) -> dict[str, str]:
    """The whole command, which also reads the features and plays 10,000 episodes."""
    folder = bench.scratch / "many"
    folder.mkdir()
    videos = [folder / f"{number}.y4m" for number in range(CACHED_VIDEOS)]
    for video in videos:
        video.write_bytes(b"YUV4MPEG2 W32 H32 F25:1 C420\nFRAME\n" + random.randbytes(32 * 48))
    job = document(
        models={"m": TINY | {"frames": 1, "resize": 32, "crop": 32, "batch_size": 256}},
        datasets={"d": dataset_of(videos, bench.scratch / "many.csv", classes=400)},
        evaluations={"e": {"task": "few_shot"}},
    )
    runs = [bench.reelmark("run", job, *CPU, cache="kept") for _ in range(1 + bench.repeats)][1:]
    if any(run.results()["work"]["features_reused"] != CACHED_VIDEOS for run in runs):
        raise BenchError("the rerun did not find every video in the cache")
    return {
        "Planning, s": spread(run.phases["planning"] for run in runs),
        "The whole run, s": spread(run.seconds for run in runs),
        "Peak MB": middle(run.megabytes for run in runs),
    }


def run(bench: Bench) -> None:
    if rows := growth(bench):
        print_table("Scaling, on the CPU", rows)
    if not bench.cases:
        print_table(f"A rerun of {CACHED_VIDEOS:,} cached videos", [rerun(bench)])
