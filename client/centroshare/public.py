"""The names that users import from `centroshare`."""

from centroshare.client import Client
from centroshare.errors import (
    AccessDenied,
    ApiError,
    Conflict,
    InvalidRequest,
    JobFailed,
    NotFound,
    QuotaExceeded,
    Unreachable,
    WaitTimeout,
)
from centroshare.local import cluster
from centroshare_core.errors import CentroshareError, InputError, WithheldWarning
from centroshare_core.estimators.auto.estimator import TransferClustering
from centroshare_core.estimators.etfcm import ETFCM
from centroshare_core.estimators.fuzzy import FCM, FCQR, MEC, QWGSDFC
from centroshare_core.estimators.ktcm import TIIKTCM, TIKTCM, source_memberships
from centroshare_core.estimators.pcm import PCM
from centroshare_core.estimators.rcm import RCM
from centroshare_core.estimators.rough import DETRC, RMCM2, TRC
from centroshare_core.knowledge import Knowledge
from centroshare_core.model import Model
from centroshare_core.result import Result
from centroshare_core.source import extract_knowledge

__all__ = [
    "DETRC",
    "ETFCM",
    "FCM",
    "FCQR",
    "MEC",
    "PCM",
    "QWGSDFC",
    "RCM",
    "RMCM2",
    "TIIKTCM",
    "TIKTCM",
    "TRC",
    "AccessDenied",
    "ApiError",
    "CentroshareError",
    "Client",
    "Conflict",
    "InputError",
    "InvalidRequest",
    "JobFailed",
    "Knowledge",
    "Model",
    "NotFound",
    "QuotaExceeded",
    "Result",
    "TransferClustering",
    "Unreachable",
    "WaitTimeout",
    "WithheldWarning",
    "cluster",
    "extract_knowledge",
    "source_memberships",
]
