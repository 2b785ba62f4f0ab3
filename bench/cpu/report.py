"""Prints the tables of the CPU benchmarks in Markdown, and draws the chart."""

import argparse
import json
import statistics
from collections import defaultdict
from pathlib import Path

ALGORITHMS = ("ML-DSA-44", "ML-DSA-65", "ML-DSA-87")
BASELINE = "mldsa-native"
PEERS = {
    "wolfssl-cached": "wolfSSL, cached",
    "wolfssl": "wolfSSL",
    "circl": "CIRCL",
    BASELINE: BASELINE,
}
H200_RATE = 5.5e6  # through the engine; docs/gpu.md says how it was measured
TITLES = {
    "batch-sign": "Batch sign",
    "batch-verify": "Batch verify",
    "single-sign": "One signature, prepared key",
    "single-verify": "One verification, prepared key",
    "cold-sign": "One signature, cold key",
    "cold-verify": "One verification, cold key",
    "keygen": "Key generation",
}

# Microseconds an item, by operation, contender and algorithm.
Times = dict[str, dict[str, dict[str, float]]]


def read_times(path: Path) -> tuple[Times, int]:
    """The mean times, and the fewest items that any of them is over."""
    blocks: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    items = 0
    for run in json.loads(path.read_text())["benchmarks"]:
        if run.get("error_occurred"):
            raise SystemExit(f"{run['name']}: {run['error_message']}")
        operation, algorithm, contender = run["name"].split("/")[:3]
        items = int(run["items"])
        blocks[operation, contender, algorithm].append(run["cpu_time"] / 1000 / items)
    times: Times = defaultdict(lambda: defaultdict(dict))
    for (operation, contender, algorithm), means in blocks.items():
        times[operation][contender][algorithm] = statistics.fmean(means)
    return times, items * min(map(len, blocks.values()))


def print_peers(times: Times, items: int) -> None:
    print(
        f"Mean thread CPU time over {items:,} distinct messages, and speed relative to {BASELINE}."
    )
    print("All outputs were equal. Ours, CIRCL and cached wolfSSL prepare a key once. The others")
    print("cannot, so the cold-key rows are the like-for-like ones.\n")
    best = next(name for name in ("avx512", "avx2", "neon", "portable") if name in times["keygen"])
    print(f"| Microseconds, and how many times as fast as the best peer: {best} |", end=" ")
    print(" | ".join(ALGORITHMS), "|\n|---|--:|--:|--:|")
    for operation, title in TITLES.items():
        by = times[operation]
        cells = (
            f"{by[best][a]:.1f}, {min(by[p][a] for p in PEERS) / by[best][a]:.2f}×"
            for a in ALGORITHMS
        )
        print(f"| {title} |", " | ".join(cells), "|")
    names = [name for name in times["keygen"] if name not in (best, "reference")]
    print("\n| Microseconds for ML-DSA-65 |", " | ".join(PEERS.get(n, n) for n in names), "|")
    print("|---|" + "--:|" * len(names))
    for operation, title in TITLES.items():
        print(
            f"| {title} |",
            " | ".join(f"{times[operation][n]['ML-DSA-65']:.1f}" for n in names),
            "|",
        )


def print_micro(path: Path) -> None:
    rows: dict[str, dict[str, float]] = defaultdict(dict)
    for run in json.loads(path.read_text())["benchmarks"]:
        if run.get("aggregate_name") == "median":
            name, isa = run["run_name"].rsplit("/", 1)
            rows[name][isa] = run["cpu_time"]
    isas = sorted({isa for row in rows.values() for isa in row})
    print("\n| ML-DSA-65, median ns |", " | ".join(isas), "|\n|---|" + "--:|" * len(isas))
    for name, row in sorted(rows.items()):
        print(f"| {name} |", " | ".join(f"{row[i]:,.0f}" if i in row else "" for i in isas), "|")


def draw(times: Times, path: Path) -> None:
    import matplotlib.pyplot as plt  # noqa: PLC0415 (only the chart needs it)

    plt.switch_backend("svg")
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    signing = times["batch-sign"]
    rates = {
        f"{PEERS.get(name, 'Sigmill, ' + name)}, one core": 1e6 / signing[name]["ML-DSA-65"]
        for name in ("avx512", "avx2", "neon", "wolfssl-cached", BASELINE, "circl")
        if name in signing
    }
    rates = {"Sigmill, H200 (earlier kernels)": H200_RATE} | rates
    figure, panel = plt.subplots(figsize=(8, 2.8), layout="constrained")
    colours = ["#2171b5" if name.startswith("Sigmill") else "#8c8c8c" for name in rates]
    bars = panel.barh(list(rates), list(rates.values()), color=colours, log=True)
    panel.bar_label(bars, [f"{float(f'{rate:.2g}'):,.0f}" for rate in rates.values()], padding=3)
    panel.set_xlim(1e3, 3e7)
    panel.invert_yaxis()
    panel.set_xlabel("ML-DSA-65 signatures a second, in batches (logarithmic)")
    panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, help="the JSON output of sigmill-peers")
    parser.add_argument("--micro", type=Path, help="the JSON output of sigmill-micro")
    parser.add_argument("--chart", type=Path, help="where to draw the peers' chart")
    arguments = parser.parse_args()
    if arguments.peers:
        times, items = read_times(arguments.peers)
        print_peers(times, items)
        if arguments.chart:
            draw(times, arguments.chart)
    if arguments.micro:
        print_micro(arguments.micro)


if __name__ == "__main__":
    main()
