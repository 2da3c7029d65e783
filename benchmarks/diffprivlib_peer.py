"""Run diffprivlib's k-means in its own environment: `python diffprivlib_peer.py TASK RESULT`."""

import sys

import numpy as np
from diffprivlib.models import KMeans


def main(task_path: str, result_path: str) -> None:
    task = np.load(task_path)
    rows, bounds = task["rows"], tuple(task["bounds"].T)
    models = (
        KMeans(int(task["count"]), epsilon=float(task["epsilon"]), bounds=bounds)
        for _ in range(int(task["repeats"]))
    )
    np.save(result_path, [model.fit(rows).cluster_centers_ for model in models])


if __name__ == "__main__":
    main(*sys.argv[1:])
