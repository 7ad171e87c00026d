"""The time to read annotations of SSv2's size, and to find their videos."""

import json
import random
import shutil
from pathlib import Path

from measure import BUILD, Bench, BenchError, print_table, run_measured, short, spread

CLASSES = 174
RECORDS = {"train": 168_913, "validation": 24_777}
FILES = 220_847


def record(video: int) -> str:
    template = f"Putting [something] next to [something] in way {video % CLASSES}"
    label = template.lower().replace("[something]", "a wooden cup")
    return json.dumps({"id": str(video), "label": label, "template": template, "placeholders": ["a wooden cup"] * 2})


def write_dataset(folder: Path) -> None:
    (folder / "labels").mkdir(parents=True)
    (folder / "videos").mkdir()
    labels = {f"Putting something next to something in way {label}": str(label) for label in range(CLASSES)}
    (folder / "labels/labels.json").write_text(json.dumps(labels))
    videos = random.Random(0).sample(range(FILES), FILES)
    for video in videos:
        (folder / f"videos/{video}.mp4").touch()  # Not .webm, so that only a search finds it.
    for split, count in RECORDS.items():
        rows = ",\n".join(record(videos.pop()) for _ in range(count))
        (folder / f"labels/{split}.json").write_text(f"[\n{rows}\n]")


def run(bench: Bench) -> None:
    folder = bench.scratch / "annotations"
    write_dataset(folder)
    times, peak = [], 0.0
    for _ in range(bench.repeats):
        _, megabytes, done = run_measured([str(BUILD / "annotations"), str(folder)])
        seconds, listed, found = done.stdout.split()
        if not int(listed) == int(found) == sum(RECORDS.values()):
            raise BenchError(f"annotations: {listed} videos were listed and {found} found")
        times.append(float(seconds))
        peak = max(peak, megabytes)
    shutil.rmtree(folder)
    row = {"Records": short(sum(RECORDS.values())), "Files": short(FILES), "Seconds": spread(times)}
    print_table("Reading annotations of SSv2's size, with the search for videos", [row | {"Peak, MB": short(peak)}])
