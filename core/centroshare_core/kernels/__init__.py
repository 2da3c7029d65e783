"""Compiled loops. They take contiguous float64 arrays and check nothing."""

from hashlib import sha256
from pathlib import Path

# Taken at import, so that it describes the code in memory even if an upgrade follows.
SOURCE_DIGEST = sha256(
    b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:16]
