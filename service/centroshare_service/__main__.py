"""The API that `centroshare serve` starts."""

import sys

from centroshare_worker.runtime import run_supervised


def main() -> None:
    from centroshare_service.app import run_api

    run_api(descriptor=int(sys.argv[2]))


run_supervised(main)
