"""Writes jobs/splits/fingerprints.csv from the published few-shot lists.

Usage: make_fingerprints.py FOLDER, where FOLDER/trx is `splits` of tobyperrett/trx and FOLDER/molo is
`configs/projects/MoLo` of alibaba-mmai-research/MoLo. Needs xxhash.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

import xxhash

LISTS = {
    "ssv2_small": "trx/ssv2_CMN/{}list03.txt",
    "ssv2_full": "molo/ssv2_full/{}_few_shot.txt",
    "kinetics100_cmn": "trx/kinetics_CMN/{}list03.txt",
    "kinetics100_molo": "molo/kinetics100/{}_few_shot.txt",
    "ucf101": "trx/ucf_ARN/{}list03.txt",
    "hmdb51": "trx/hmdb_ARN/{}list03.txt",
}
SAMPLE = 4
HEADER = """\
# Written by tools/make_fingerprints.py. Each row is one class of a published few-shot split.
# A video's hash is the low 64 bits of the XXH3-128 of its id. hash_sum adds the hashes modulo 2^64.
# The samples are the four smallest low halves of the hashes. Sums and samples are hexadecimal.
name,split,videos,hash_sum,sample_1,sample_2,sample_3,sample_4
"""


def video_id(line: str) -> str:
    """As in src/data/video_names.cpp, for the extensions that these lists have."""
    stem = re.sub(r"\.(avi|mkv|mp4)$", "", line.rpartition("/")[2])
    return re.sub(r"^(.{11})_\d{6}_\d{6}$", r"\1", stem)


def class_rows(file: Path) -> list[str]:
    classes: dict[str, list[int]] = defaultdict(list)
    for line in file.read_text(encoding="utf-8").splitlines():
        classes[line.partition("/")[0]].append(xxhash.xxh3_128_intdigest(video_id(line).encode()) % 2**64)
    rows = []
    for hashes in classes.values():
        sample = ",".join(f"{half:08x}" for half in sorted(value % 2**32 for value in hashes)[:SAMPLE])
        rows.append(f"{len(hashes)},{sum(hashes) % 2**64:016x},{sample}")
    return sorted(rows)


def fingerprints(folder: Path) -> str:
    return HEADER + "".join(
        f"{name},{split},{row}\n"
        for name, pattern in LISTS.items()
        for split in ["train", "val", "test"]
        for row in class_rows(folder / pattern.format(split))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    text = fingerprints(parser.parse_args().folder)
    (Path(__file__).resolve().parent.parent / "jobs/splits/fingerprints.csv").write_text(text)


if __name__ == "__main__":
    main()
