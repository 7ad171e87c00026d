"""What a training clip of a 1080p video costs one core, from the video itself and from its reduced copy."""

from measure import Bench, middle, print_table, spread

RECIPES = {"severe_ntu": "r2plus1d", "severe": "r2plus1d", "videomae_k400": "videomae"}


def run(bench: Bench) -> None:
    video, copy = bench.video("*1080p*"), bench.scratch / "copy.mp4"
    rows = []
    for recipe, network in RECIPES.items():
        rounds = [
            bench.program("copies", recipe=recipe, network=network, video=video, copy=copy)
            for _ in range(bench.repeats)
        ]
        rows.append(
            {
                "Recipe": recipe,
                "Copy": "{} × {}".format(*rounds[0]["size"]),
                "Of the original's bytes": f"{copy.stat().st_size / video.stat().st_size:.0%}",
                "To make it, ms": middle(1000 * each["copying"] for each in rounds),
                "From the original, ms": middle(1000 * each["from_original"] for each in rounds),
                "From the copy, ms": middle(1000 * each["from_copy"] for each in rounds),
                "Ratio": spread(each["from_original"] / each["from_copy"] for each in rounds),
            }
        )
    print_table("A training clip, on one core", rows)
