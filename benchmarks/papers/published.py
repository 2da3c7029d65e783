"""Figures quoted from the papers."""

from pathlib import Path

import pandas as pd

QIAN_NMI = pd.read_csv(Path(__file__).with_name("qian_nmi.csv"), index_col="scenario")
"""Mean NMI by scenario and method: Qian et al., Tables 2 and 8."""

QIAN_OPTIMA = {
    ("TI-KT-CM", "I"): {"beta": 90, "gamma": 0.35},
    ("TI-KT-CM", "IV"): {"beta": 60, "gamma": 0.05},
    ("TI-KT-CM", "ORL"): {"beta": 0.05, "gamma": 0.05},
    ("TI-KT-CM", "cleveland"): {"beta": 0.2, "gamma": 0.05},
    ("TII-KT-CM", "I"): {"beta": 2, "gamma": 0.45, "eta": 0.1},
    ("TII-KT-CM", "IV"): {"beta": 60, "gamma": 0.05, "eta": 0.9},
    ("TII-KT-CM", "ORL"): {"beta": 0.05, "gamma": 0.2, "eta": 0.05},
    ("TII-KT-CM", "cleveland"): {"beta": 30, "gamma": 2, "eta": 0.7},
}
"""The settings around which Qian et al. draw their robustness curves: section 4.4."""

ROUGH_RI = pd.DataFrame({"DE-TRC": {"T1": 1.0, "T2": 1.0, "T5": 1.0}})
"""The Rand indices that the DE-TRC paper gives in its text."""
