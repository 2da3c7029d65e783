"""The data sets, by the part that they played in the method's design."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs, make_classification

from centroshare_core.utils.typing import Floats, Integers

# The baselines take no gaps, so emptier columns are left out, and then incomplete rows.
MOST_MISSING = 0.2


class Table(NamedTuple):
    rows: Floats
    labels: Integers
    sites: np.ndarray


class Pair(NamedTuple):
    name: str
    source: str
    target: str


class Collection(NamedTuple):
    split: tuple[str, ...]
    """Sets that are split at random into a source and a target."""
    pairs: tuple[Pair, ...]


COLLECTIONS = {
    "Development": Collection(
        ("iris", "wine", "wdbc", "digits", "ecoli", "segment", "cleveland", "textures_gabor"),
        (
            Pair("heart_hospitals", "cleveland", "hungarian"),
            Pair("heart_hospitals", "cleveland", "va"),
            Pair("penguins_sex", "male", "female"),
            Pair("wholesale", "other", "lisbon"),
            Pair("wholesale", "other", "oporto"),
            Pair("usps_mnist", "mnist", "usps"),
            Pair("gas_drift", "batch1", "batch2"),
            Pair("gas_drift", "batch1", "batch6"),
        ),
    ),
    "Held-out": Collection(
        ("seeds", "pendigits", "mammographic"),
        (Pair("vowel", "male", "female"), Pair("crabs", "male", "female")),
    ),
    "Outside": Collection(
        ("haberman", "penguins_island", "hcv", "raisin", "blobs", "skewed_axes"),
        (
            Pair("spam_a", "user00", "user01"),
            Pair("spam_a", "user01", "user02"),
            Pair("news_comp_sci", "source", "target"),
            Pair("news_rec_talk", "source", "target"),
            Pair("gas_drift", "batch2", "batch3"),
            Pair("gas_drift", "batch6", "batch8"),
            Pair("gas_drift", "batch1", "batch9"),
            Pair("heart_hospitals", "hungarian", "cleveland"),
            Pair("penguins_sex", "female", "male"),
            Pair("vowel", "female", "male"),
            Pair("crabs", "female", "male"),
            Pair("usps_mnist", "usps", "mnist"),
            Pair("wholesale", "lisbon", "other"),
        ),
    ),
}
# Sets whose groups were labelled alike at several sites.
SITE_SETS = (
    "sites/cell_lines",
    "sites/hawks_years",
    "sites/hillenbrand_vowels",
    "sites/hipc_labs",
    "sites/mice_protein",
    "sites/myo_emg",
    "sites/pbmc_chemistry",
    "sites/scmix_protocols",
    "crabs",
    "gas_drift",
    "heart_hospitals",
    "penguins_sex",
    "vowel",
    "wholesale",
)


def load(folder: Path, name: str) -> Table:
    frame = read_frame(folder, name)
    frame = frame.loc[:, frame.isna().mean() < MOST_MISSING].dropna()
    labels = pd.factorize(frame.pop("label"))[0]
    sites = frame.pop("site").to_numpy(str) if "site" in frame else np.full(len(frame), "")
    return Table(frame.to_numpy(float), labels, sites)


def read_frame(folder: Path, name: str) -> pd.DataFrame:
    """The features, `label`, and `site` where the set has sites."""
    match name:
        case "hcv":
            frame = pd.read_csv(folder / "as-saved" / "hcvdat0.csv", index_col=0)
            # The first character joins blood donors and suspected ones.
            return frame.assign(label=frame["Category"].str[0]).drop(columns=["Sex", "Category"])
        case "raisin":
            frame = pd.read_excel(folder / "as-saved" / "Raisin_Dataset.xlsx", engine="calamine")
            return frame.rename(columns={frame.columns[-1]: "label"})
        case "blobs":
            rows, labels = make_blobs(1500, 10, centers=5, cluster_std=range(3, 8), random_state=0)
        case "skewed_axes":
            shape = {"n_informative": 6, "n_classes": 4, "n_clusters_per_class": 1}
            rows, labels = make_classification(1500, 15, **shape, class_sep=1.5, random_state=0)
        case _:
            packed = folder / f"{name}.csv.gz"
            return pd.read_csv(packed if packed.exists() else folder / f"{name}.csv")
    return pd.DataFrame(rows).assign(label=labels)
