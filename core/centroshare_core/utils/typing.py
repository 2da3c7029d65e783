"""Names for the array types. Shapes use N rows, d features, C target and K source clusters."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
