"""The peak memory of Trokens' 5-shot test, on 18 GB of tokens."""

import shutil

from measure import BUILD, Bench, BenchError, print_table, run_measured, short


def run(bench: Bench) -> None:
    folder = bench.scratch / "tokens"
    run_measured([str(BUILD / "tokens"), str(folder), "write"])
    rows, accuracies = [], set()
    for cap in (8, 2):
        seconds, megabytes, done = run_measured([str(BUILD / "tokens"), str(folder), bench.device, str(cap)])
        accuracies.add(done.stdout)
        if megabytes > 1000 * cap:
            raise BenchError(f"tokens: the peak is {megabytes:.0f} MB under memory_gb = {cap}")
        rows.append({"memory_gb": str(cap), "Peak, GB": short(megabytes / 1000), "Seconds": short(seconds)})
    shutil.rmtree(folder)
    if len(accuracies) > 1:
        raise BenchError(f"tokens: the accuracy depends on the cap: {accuracies}")
    print_table("10,000 five-shot episodes on 2,857 videos' tokens, in one round", rows)
