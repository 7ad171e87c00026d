"""How many leases a second rank 0 can hand out."""

from measure import BUILD, Bench, print_table, run_measured, spread

ROUTES = {"Shared memory": ["self,sm"], "TCP on loopback": ["self,tcp", "--mca", "btl_tcp_if_include", "lo"]}


def rate(ranks: int, route: list[str]) -> float:
    line = ["mpirun", "-n", str(ranks), "--bind-to", "none", "--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl"]
    return float(run_measured([*line, *route, str(BUILD / "dispatch")])[2].stdout)


def run(bench: Bench) -> None:
    rows = [
        {
            "Route": name,
            "Ranks": str(ranks),
            "Leases a second": spread(rate(ranks, route) for _ in range(bench.repeats)),
        }
        for name, route in ROUTES.items()
        for ranks in (2, 16)
    ]
    print_table("The dispatcher", rows)
