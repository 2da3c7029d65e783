"""Scenarios from public data sets.

Each file is a CSV with a header, numeric columns, `label`, and `site` where the set has sites.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import rotate
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import normalize

from benchmarks.papers.scenarios.scenario import Draw, Scenario
from centroshare_core.utils.typing import Flags, Floats, Integers

FOLDS = 10
SAMPLES = 3
SOURCE_ROWS, TARGET_ROWS = 1500, 500
FACE_SHAPE = (112, 92)
FACE_ANGLES = (0, 10, 20)
FACE_FOLDS = 5
TEXTURE_NOISE = 0.5


class Table(NamedTuple):
    rows: Floats
    labels: Integers
    sites: np.ndarray | None


def read_table(path: Path) -> Table:
    frame = pd.read_csv(path)
    labels = pd.factorize(frame.pop("label"), sort=True)[0]
    sites = frame.pop("site").to_numpy() if "site" in frame else None
    return Table(frame.to_numpy(dtype=float), labels, sites)


def read_documents(path: Path) -> Table:
    """Word counts scaled to unit length. On raw counts, clusters only split long from short."""
    table = read_table(path)
    return table._replace(rows=normalize(table.rows))


def qian_real(folder: Path) -> list[Scenario]:
    textures = textures_by_half(read_table(folder / "textures_gabor.csv"))
    spam = read_documents(folder / "spam_a.csv.gz")
    return [
        Scenario(
            "TIS-1",
            "`textures_gabor.csv`: 24 Gabor magnitudes of scikit-image's brick, grass and gravel, "
            "one half of each image a side. The paper has 49 features of Brodatz mosaics, whose "
            "borders mix textures.",
            textures,
        ),
        Scenario(
            "TIS-2",
            f"TIS-1 with noise of {TEXTURE_NOISE} deviations on the target's features. "
            "The paper adds it to the image.",
            [_with_noise(draw, seed) for seed, draw in enumerate(textures)],
        ),
        _newsgroups("rec vs talk", folder / "news_rec_talk.csv.gz"),
        _newsgroups("comp vs sci", folder / "news_comp_sci.csv.gz"),
        Scenario(
            "ORL",
            "`orl_faces_8.csv.gz`: the pixels of persons 1 to 8 of the Olivetti Research "
            "Laboratory's faces, rotated, split and reduced by PCA as in the paper, which does "
            "not say whom it chose.",
            rotated_faces(read_table(folder / "orl_faces_8.csv.gz")),
        ),
        _folded(folder, "cleveland", "R. Detrano; UCI, KEEL's version"),
        _folded(folder, "mammographic", "M. Elter and R. Schulz-Wendtland; UCI, KEEL's version"),
        Scenario(
            "ESF-1",
            "`spam_a.csv.gz`: counts of the 500 commonest terms in task A of the ECML/PKDD 2006 "
            "challenge (S. Bickel). We scale each message to unit length. The target is the first "
            "inbox. Our source is the third inbox; the paper's is the public messages.",
            samples(spam, spam.sites == "user02", spam.sites == "user00"),
        ),
        Scenario(
            "ESF-2",
            "ESF-1 with the second inbox as the target.",
            samples(spam, spam.sites == "user02", spam.sites == "user01"),
        ),
    ]


def rough_real(folder: Path) -> list[Scenario]:
    return [
        _folded(folder, "iris", "E. Anderson and R. A. Fisher; UCI"),
        _folded(folder, "wine", "M. Forina et al.; UCI"),
        _folded(folder, "haberman", "S. J. Haberman; UCI"),
        _folded(folder, "seeds", "M. Charytanowicz et al.; UCI"),
    ]


def folds(table: Table, count: int = FOLDS) -> list[Draw]:
    """Each stratified fold in turn is the target, and the other rows are the source."""
    splits = StratifiedKFold(count, shuffle=True, random_state=0).split(table.rows, table.labels)
    return [_draw(table, source, target) for source, target in splits]


def samples(table: Table, source: Flags, target: Flags) -> list[Draw]:
    def sample(flags: Flags, size: int, rng: np.random.Generator) -> Integers:
        return rng.permutation(np.flatnonzero(flags))[:size]

    return [
        _draw(table, sample(source, SOURCE_ROWS, rng), sample(target, TARGET_ROWS, rng))
        for rng in map(np.random.default_rng, range(SAMPLES))
    ]


def textures_by_half(table: Table) -> list[Draw]:
    """Nearby points overlap, so the sides come from different halves of each image."""
    images = pd.Series(table.labels).groupby(table.labels)
    first_half = (images.cumcount() < images.transform("size") / 2).to_numpy()
    return samples(table, first_half, ~first_half)


def rotated_faces(table: Table, shape: tuple[int, int] = FACE_SHAPE) -> list[Draw]:
    """A photograph and its rotations stay on one side."""
    images = table.rows.reshape(-1, *shape)
    turned = [
        rotate(images, angle, axes=(1, 2), reshape=False, order=1, mode="nearest")
        for angle in FACE_ANGLES
    ]
    pixels = np.concatenate(turned).reshape(len(FACE_ANGLES) * len(images), -1)
    components = PCA(min(pixels.shape) - 1, svd_solver="full").fit_transform(pixels)
    faces = Table(components, np.tile(table.labels, len(FACE_ANGLES)), None)
    photographs = np.arange(len(pixels)) % len(images)
    splits = StratifiedKFold(FACE_FOLDS, shuffle=True, random_state=0).split(images, table.labels)
    return [
        _draw(faces, *(np.flatnonzero(np.isin(photographs, side)) for side in split))
        for split in splits
    ]


def _draw(table: Table, source: Integers, target: Integers) -> Draw:
    return Draw(table.rows[source], table.labels[source], table.rows[target], table.labels[target])


def _with_noise(draw: Draw, seed: int) -> Draw:
    deviations = TEXTURE_NOISE * draw.target.std(axis=0)
    return replace(draw, target=np.random.default_rng(seed).normal(draw.target, deviations))


def _folded(folder: Path, name: str, credit: str) -> Scenario:
    description = f"`{name}.csv` ({credit}). Each tenth in turn is the target."
    return Scenario(name, description, folds(read_table(folder / f"{name}.csv")))


def _newsgroups(name: str, path: Path) -> Scenario:
    table = read_documents(path)
    description = (
        f"`{path.name}`: the paper's four groups of 20 Newsgroups (K. Lang), as counts of the 350 "
        "words in most documents. We scale each document to unit length. The paper chose its words "
        "with the BOW toolkit."
    )
    draws = samples(table, table.sites == "source", table.sites == "target")
    return Scenario(name, description, draws)
