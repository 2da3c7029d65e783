"""python -m benchmarks.speed [PART ...] [--data DIR]. Run it on an otherwise idle machine."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.speed import auto, features, iteration, load, rough, service, start


def main() -> None:
    parts = {
        "start": lambda: start.commands(arguments.data, folder),
        "import": start.client_import,
        "iteration": iteration.one_iteration,
        "fit": iteration.whole_fit,
        "auto": auto.large_table,
        "fitness": rough.against_the_literal_fitness,
        "defaults": lambda: rough.defaults(arguments.data),
        "rough-growth": rough.growth,
        "small-job": lambda: service.small_job(folder),
        "large-job": lambda: service.large_job(folder),
        "features": lambda: features.each_interface(folder),
        "growth": lambda: load.growth(folder),
        "pollers": lambda: load.pollers(folder),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            parts[name]()


if __name__ == "__main__":
    main()
