"""Smaller questions: several sources, the right names, and the log transform."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.transfer.methods import fit_auto
from benchmarks.transfer.sets import COLLECTIONS, load, read_frame
from benchmarks.transfer.situations import Seeds, scrambled, split_cases
from centroshare import TransferClustering, extract_knowledge


def three_sources(folder: Path, seeds: Seeds) -> pd.DataFrame:
    """A good source between two unrelated ones, against the good one by itself."""
    records = []
    for title, collection in COLLECTIONS.items():
        for table in (load(folder, name) for name in collection.split):
            for rng in map(np.random.default_rng, seeds):
                good, target, truth = split_cases(table, rng)["scarce"]
                three = fit_auto(target, scrambled(good, rng), good, scrambled(good, rng))
                first, _, last = three.source_weights_
                records.append(
                    {
                        "sets": title,
                        "good source": adjusted_rand_score(truth, fit_auto(target, good).labels_),
                        "all three": adjusted_rand_score(truth, three.labels_),
                        "weight of the unrelated": first + last,
                    }
                )
    return pd.DataFrame(records).groupby("sets").mean()


def patients_named(folder: Path) -> pd.DataFrame:
    """Each hospital with its missing cells, and Cleveland's diagnoses as knowledge."""
    patients = read_frame(folder, "heart_hospitals")
    patients["chol"] = patients["chol"].replace(0, np.nan)  # Nearest-centroid knows no codes.
    at_source = patients["site"] == "cleveland"
    return _named_at_each_site(patients[at_source], patients[~at_source])


def log_transform(folder: Path) -> pd.DataFrame:
    """All of a city's wholesale customers, with the other regions as the source."""
    rows, labels, sites = load(folder, "wholesale")
    scores = pd.DataFrame(index=pd.Index(["lisbon", "oporto"], name="site"))
    for title, log in (("without", False), ("with the transform", True)):
        knowledge = extract_knowledge(rows[sites == "other"], 2, log=log, random_state=0)
        model = TransferClustering(knowledge, random_state=0)
        scores[title] = [
            adjusted_rand_score(labels[sites == site], model.fit_predict(rows[sites == site]))
            for site in scores.index
        ]
    return scores


def _named_at_each_site(source: pd.DataFrame, targets: pd.DataFrame) -> pd.DataFrame:
    """The share of rows that get their true name."""
    features = source.columns.drop(["label", "site"])
    knowledge = extract_knowledge(source[features], labels=source["label"].to_numpy(str))
    means, unit = source.groupby("label")[features].mean(), source[features].std().to_numpy()
    shares = {}
    for site, target in targets.groupby("site"):
        model = TransferClustering(knowledge, random_state=0).fit(target[features])
        gaps = (target[features].to_numpy()[:, None] - means.to_numpy()) / unit
        names = {
            "auto": np.array([*model.cluster_names_, ""])[model.labels_],
            "nearest": means.index.to_numpy(str)[np.nansum(gaps**2, axis=2).argmin(axis=1)],
        }
        truth = target["label"].to_numpy(str)
        shares[site] = {method: (found == truth).mean() for method, found in names.items()}
    return pd.DataFrame(shares).T.rename_axis("site")
