"""Compare the k-means loss of private extraction with diffprivlib's, at the same ε and bounds.

    python -m benchmarks.private_extraction --data DIR

DIR holds three sets from the UCI Machine Learning Repository, each with a header row, numeric
columns and a `label` column: pendigits.csv (Pen-Based Recognition of Handwritten Digits, by
Alpaydin and Alimoglu), segment.csv (Image Segmentation, by the University of Massachusetts Vision
Group) and wdbc.csv (Breast Cancer Wisconsin Diagnostic, by Wolberg, Street and Mangasarian).
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs

from centroshare_core.kernels.sweep import nearest
from centroshare_core.solvers.kmeans import kmeans
from centroshare_core.source.dp import DEFAULT_DELTA, private_release
from centroshare_core.utils.typing import Floats

HERE = Path(__file__).parent
FILES = ("pendigits", "segment", "wdbc")
DELTAS = (DEFAULT_DELTA, 0.0)


class DataSet(NamedTuple):
    name: str
    rows: Floats
    n_clusters: int


def tables(folder: Path) -> Iterator[DataSet]:
    for name in FILES:
        frame = pd.read_csv(folder / f"{name}.csv")
        rows = frame.drop(columns="label").to_numpy(dtype=np.float64)
        yield DataSet(name, rows[:, np.ptp(rows, axis=0) > 0], frame["label"].nunique())
    yield DataSet("blobs", make_blobs(5000, n_features=8, centers=5, random_state=0)[0], 5)


def bounds_of(rows: Floats) -> Floats:
    """Stands in for declared bounds, for both methods. A real release must not do this."""
    return np.column_stack([rows.min(axis=0), rows.max(axis=0)])


def units(rows: Floats) -> dict[str, Floats]:
    return {"spread": rows.std(axis=0), "range": np.ptp(rows, axis=0), "raw": np.ones(len(rows.T))}


def install_peer(folder: Path) -> Path:
    python = folder / "bin" / "python"
    requirements = ["--quiet", "-r", HERE / "diffprivlib-requirements.txt"]
    if uv := shutil.which("uv"):
        create = [uv, "venv", "--quiet", "--python", sys.executable, folder]
        install = [uv, "pip", "install", "--python", python, *requirements]
    else:
        create = [sys.executable, "-m", "venv", folder]
        install = [python, "-m", "pip", "install", *requirements]
    if not python.exists():
        subprocess.run(create, check=True)
    subprocess.run(install, check=True)
    return python


def run_peer(python: Path, rows: Floats, count: int, epsilon: float, repeats: int) -> Floats:
    with tempfile.TemporaryDirectory() as folder:
        task, result = Path(folder, "task.npz"), Path(folder, "result.npy")
        bounds = bounds_of(rows)
        np.savez(task, rows=rows, bounds=bounds, count=count, epsilon=epsilon, repeats=repeats)
        subprocess.run([python, HERE / "diffprivlib_peer.py", task, result], check=True)
        return np.load(result)


def losses(points: Floats, releases: list[Floats] | Floats) -> Floats:
    return np.array([nearest(points, centres)[1].sum() for centres in releases])


def summary(ratios: Floats) -> str:
    return f"{ratios.mean():.2f} ± {ratios.std(ddof=1) / len(ratios) ** 0.5:.2f}"


def compare(table: DataSet, python: Path, epsilon: float, repeats: int) -> Iterator[list[str]]:
    """One line for each unit of distance. Ours never learns the unit; the peer runs in it."""
    name, rows, count = table
    bounds, origin = bounds_of(rows), rows.mean(axis=0)
    releases = [
        [
            private_release(rows, bounds, epsilon=epsilon, delta=delta, n_clusters=count).centroids
            for _ in range(repeats)
        ]
        for delta in DELTAS
    ]
    for unit_name, unit in units(rows).items():
        points = np.ascontiguousarray((rows - origin) / unit)
        best = kmeans(points, count, np.random.default_rng(0)).objective
        peer = losses(points, run_peer(python, points, count, epsilon, repeats))
        ours = [losses(points, [(each - origin) / unit for each in runs]) for runs in releases]
        yield [
            f"{name} ({len(rows):,}×{len(origin)}, K = {count})",
            unit_name,
            *(summary(values / best) for values in (*ours, peer)),
            *(f"{values.mean() / peer.mean():.2f}" for values in ours),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--epsilon", type=float, default=1.0)
    parser.add_argument("--repeats", type=int, default=50)
    parser.add_argument("--environment", type=Path, help="keep diffprivlib's environment here")
    options = parser.parse_args()
    if missing := [name for name in FILES if not (options.data / f"{name}.csv").exists()]:
        parser.error(f"{options.data} has no {missing[0]}.csv. --help says where it comes from.")
    if options.repeats < 2:
        parser.error("--repeats must be at least 2.")

    print(f"Loss over that of k-means without privacy, at ε = {options.epsilon:g}:")
    print(f"mean ± standard error of {options.repeats} releases. diffprivlib has δ = 0.\n")
    ours = [f"δ = {delta:g}" for delta in DELTAS]
    header = ["Data", "Unit", *ours, "diffprivlib", *(f"{name} ÷ diffprivlib" for name in ours)]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    with tempfile.TemporaryDirectory() as folder:
        python = install_peer(options.environment or Path(folder, "diffprivlib"))
        for table in tables(options.data):
            for line in compare(table, python, options.epsilon, options.repeats):
                print("| " + " | ".join(line) + " |", flush=True)


if __name__ == "__main__":
    main()
