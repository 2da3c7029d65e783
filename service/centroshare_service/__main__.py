"""The API that `centroshare serve` starts."""

import sys

from centroshare_worker.lifetime import run_supervised


def main() -> None:
    from centroshare_service.api import run_api

    run_api(descriptor=int(sys.argv[2]))


run_supervised(main)
