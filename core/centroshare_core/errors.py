"""The root of the exception tree, and the error for bad input."""


class CentroshareError(Exception):
    """Base of every error that centroshare raises on purpose."""


class InputError(CentroshareError, ValueError):
    """Input that cannot be used. The message names the fix and never quotes a row's values."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(field, message)
        self.field = field
        self.message = message

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


class LimitError(InputError):
    """Input past a stated limit."""


class WithheldWarning(UserWarning):
    """A source group was too small to publish, so the knowledge leaves it out."""
