"""A worker that `centroshare serve` starts."""

import sys

from centroshare_storage.settings import Settings
from centroshare_worker.lifetime import run_supervised
from centroshare_worker.process import run_worker

run_supervised(int(sys.argv[1]), lambda: run_worker(Settings.load()))
