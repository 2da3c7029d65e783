"""Turn an error into an exit code, and a message that names the option at fault."""

import re
import traceback
from enum import IntEnum

from centroshare_core.errors import CentroshareError, InputError


class ExitCode(IntEnum):
    FAILED = 1
    BAD_INPUT = 2
    DENIED = 3
    NOT_FOUND = 4
    NOT_NOW = 5
    UNREACHABLE = 6
    JOB_FAILED = 7
    STILL_RUNNING = 8
    CHANGED = 9
    BUG = 70
    INTERRUPTED = 130
    PIPE_CLOSED = 141


FLAGS = {
    "n_clusters": "--clusters",
    "knowledge_id": "--knowledge",
    "knowledge_ids": "--knowledge",
    "params": "--param",
    "random_state": "--seed",
    "true_labels": "--truth",
    "expires_at": "--expires",
    "cluster_names": "--names",
    "scopes": "--scope",
}
"""The fields whose option has another name."""
SAME_NAME = """admin_key algorithm allow_partial api_key bounds ca_file categorical columns decimal
    delimiter delta description encoding epsilon header_line ignore labels method min_group_size
    missing names no_log previous profile rename scaling seed shared_with sheet truth url"""
FLAGS |= {name: "--" + name.replace("_", "-") for name in SAME_NAME.split()}
LEADING_FIELD = re.compile(r"^(\w+)(?:\.(\w+))?(?=: )")


def explain(error: Exception) -> tuple[ExitCode, list[str]]:
    """The exit code, and the lines to print."""
    if isinstance(error, CentroshareError):
        return _exit_code(error), [f"Error: {LEADING_FIELD.sub(_as_flag, str(error))}"]
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        code = ExitCode.BAD_INPUT if error.filename else ExitCode.FAILED
        return code, [f"Error: {place}{error.strerror or error}."]
    if isinstance(error, MemoryError):
        return ExitCode.FAILED, ["Error: this machine ran out of memory."]
    # A library's message may quote a cell, and this text is meant to be passed on.
    frames = "".join(traceback.format_tb(error.__traceback__)).splitlines()
    advice = f"Error: an unexpected {type(error).__name__}. Please report the lines above."
    return ExitCode.BUG, [*frames, advice]


def _as_flag(found: re.Match[str]) -> str:
    name, part = found.groups()
    return f"{FLAGS[name]} {part or ''}".strip() if name in FLAGS else found[0]


def _exit_code(error: CentroshareError) -> ExitCode:
    if isinstance(error, InputError):
        return ExitCode.BAD_INPUT
    import centroshare.errors as errors  # `from centroshare import` would load the estimators.

    codes: dict[type[CentroshareError], ExitCode] = {
        errors.InvalidRequest: ExitCode.BAD_INPUT,
        errors.AccessDenied: ExitCode.DENIED,
        errors.NotFound: ExitCode.NOT_FOUND,
        errors.Conflict: ExitCode.NOT_NOW,
        errors.QuotaExceeded: ExitCode.NOT_NOW,
        errors.Unreachable: ExitCode.UNREACHABLE,
        errors.JobFailed: ExitCode.JOB_FAILED,
        errors.WaitTimeout: ExitCode.STILL_RUNNING,
    }
    return codes.get(type(error), ExitCode.FAILED)
