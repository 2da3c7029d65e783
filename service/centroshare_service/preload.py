"""What the server that forks the helpers does once, for them all. It must start no thread."""

import gc
from importlib import import_module

gc.disable()  # Imports make no garbage worth looking for.
import_module("centroshare_service.routes")
import_module("scipy.optimize")  # The core leaves it until it is needed.
import_module("centroshare_schemas.base").build_models()
import_module("centroshare_worker.runtime").finish_starting()
