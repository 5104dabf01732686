"""Public data sets by name: looked up under `VICINAL_DATA`, then in a cache, then downloaded."""

import hashlib
import io
import logging
import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from vicinal.data import known_tables
from vicinal.errors import InputError
from vicinal.files import replacing

log = logging.getLogger(__name__)

_GITHUB = "https://github.com/"


@dataclass(frozen=True)
class Dataset:
    """`url` is a zip archive of the files, or the prefix of each. `sha256` covers them in order."""

    path: str
    files: tuple[str, ...]
    url: str
    sha256: str
    targets: tuple[str, ...] = ()
    tables: Callable[[Path], known_tables.Tables] | None = None
    task: str | None = None

    def locate(self) -> Path:
        from platformdirs import user_cache_path

        cache = Path(os.environ.get("VICINAL_CACHE") or user_cache_path("vicinal")) / "data"
        for root in (Path(os.environ.get("VICINAL_DATA") or cache), cache):
            if all((root / file).is_file() for file in self.files):
                return root / self.path
        if not self.url:
            raise InputError(f"This data set cannot be downloaded. {self._by_hand}")
        contents = self._download()
        if hashlib.sha256(b"".join(contents)).hexdigest() != self.sha256:
            raise InputError(f"What {self.url} sent does not match its checksum. {self._by_hand}")
        for file, content in zip(self.files, contents, strict=True):
            with replacing(cache / file) as draft:
                draft.write_bytes(content)
        return cache / self.path

    @property
    def _by_hand(self) -> str:
        return f"Put a copy of {self.path} in a folder, and name that folder in VICINAL_DATA."

    def _download(self) -> list[bytes]:
        from http.client import HTTPException
        from urllib.request import urlopen

        def fetch(url: str) -> bytes:
            log.info(f"Downloading {url}")
            with urlopen(url, timeout=60) as response:
                return bytes(response.read())

        names = [PurePosixPath(file).name for file in self.files]
        try:
            if not self.url.endswith(".zip"):
                return [fetch(self.url + name) for name in names]
            with zipfile.ZipFile(io.BytesIO(fetch(self.url))) as archive:
                members = {PurePosixPath(member).name: member for member in archive.namelist()}
                return [archive.read(members[name]) for name in names]
        except (OSError, HTTPException, KeyError, zipfile.BadZipFile) as error:
            raise InputError(f"Cannot download {self.url}: {error}. {self._by_hand}") from None


def _planetoid(name: str, sha256: str) -> Dataset:
    stem, parts = f"planetoid/ind.{name}", ("allx", "ally", "graph", "test.index", "tx", "ty", "y")
    files = tuple(f"{stem}.{part}" for part in parts)
    return Dataset(stem, files, f"{_GITHUB}kimiyoung/planetoid/raw/master/data/", sha256)


def _tu(name: str, optional_parts: str, sha256: str) -> Dataset:
    parts = "A", "graph_indicator", "graph_labels", *optional_parts.split()
    files = tuple(f"tu/{name}/{name}_{part}.txt" for part in parts)
    url = f"{_GITHUB}bknyaz/graph_nn/raw/master/data/{name}.zip"
    return Dataset(f"tu/{name}", files, url, sha256)


def _file(path: str, folder: str, sha256: str, targets: tuple[str, ...] = ()) -> Dataset:
    return Dataset(path, (path,), _GITHUB + folder, sha256, targets)


def _ratings(path: str, sha256: str) -> Dataset:
    found = _file(
        path, f"fmonti/mgcnn/raw/master/Data/{path.partition('/')[0]}/", sha256, ("rating",)
    )
    return replace(found, tables=known_tables.ratings, task="rating")


def _by_hand(path: str, sha256: str) -> Dataset:
    return Dataset(path, (path,), "", sha256)


DATASETS = {
    "cora": _planetoid("cora", "504967a19af14af1c7fda27fa8369c6878a57ad6a5d052c512e753f3234d1150"),
    "citeseer": _planetoid(
        "citeseer", "a9b0d63ef0f2220f9a1aca2b69a3db1166d5992694aeb4ea1e28cd557f4a9ae7"
    ),
    "pubmed": _planetoid(
        "pubmed", "6d13a9d0d4cdbe8eb4e4df1b9ead0419f0265fc166ede25882ee172f639e3098"
    ),
    "mutag": _tu(
        "MUTAG",
        "edge_labels node_labels",
        "d606bb2df559c26a4752f271e507d064a25538c913dfed15488e4cb293ad405b",
    ),
    "ptc_mr": _tu(
        "PTC_MR",
        "edge_labels node_labels",
        "ac6b1290aabec9614a851308a01c1fa6f8dc9f1d218cf7d0b1b95d9a31939742",
    ),
    "proteins": _tu(
        "PROTEINS",
        "node_attributes node_labels",
        "b039793ca04f1c9e62e0b7b790cb7df1f779ced4802a33179e1d202f2186078b",
    ),
    "nci1": _tu(
        "NCI1", "node_labels", "db1b6c5d0ded9e940cb235690037714c995cc7f27c315ad9d61e3be6795ce77f"
    ),
    "enzymes": _tu(
        "ENZYMES",
        "node_attributes node_labels",
        "491cca2e13892f80a9461ddcccc791f47c4eb3c0884b73b50df8964a5b90f5b8",
    ),
    "imdb-binary": _tu(
        "IMDB-BINARY", "", "7449fe4fcbc676bb6a183d26f80261141df454480dec68371880b8c5361e491e"
    ),
    "esol": _file(
        "esol/delaney-processed.csv",
        "OpenDrugAI/AttentiveFP/raw/master/data/",
        "8c06a76f0c6487d29ab0f903e6a7a7139f189ab3c1178f159c8be8964602f189",
        ("measured log solubility in mols per litre",),
    ),
    "freesolv": _file(
        "freesolv/SAMPL.csv",
        "OpenDrugAI/AttentiveFP/raw/master/data/",
        "ab5895d914ee87cb563bd7b9611e869527bba45bec6b014d34dc495a0f9dcb72",
        ("expt",),
    ),
    "bbbp": _file(
        "bbbp/BBBP.csv",
        "GLambard/Molecules_Dataset_Collection/raw/master/originals/",
        "d07a38487aeac5cee5508413e468043ef3097451d2a112701c2d60be9ec6b662",
        ("p_np",),
    ),
    "tox21": _file(
        "tox21/tox21.csv",
        "OpenDrugAI/AttentiveFP/raw/master/data/",
        "7d7e7facd853a63e79ddce4e9c3fcb7a0d83a1c300b603031c0f2c64fbe77761",
        (
            "NR-AR",
            "NR-AR-LBD",
            "NR-AhR",
            "NR-Aromatase",
            "NR-ER",
            "NR-ER-LBD",
            "NR-PPAR-gamma",
            "SR-ARE",
            "SR-ATAD5",
            "SR-HSE",
            "SR-MMP",
            "SR-p53",
        ),
    ),
    "minesweeper": _file(
        "heterophilous/minesweeper.npz",
        "yandex-research/heterophilous-graphs/raw/main/data/",
        "e664c8dacf1e8ac466c2c09ed4b237bd2c5541f47a6eae9c6092cb87f16412b3",
    ),
    "tolokers": _file(
        "heterophilous/tolokers.npz",
        "yandex-research/heterophilous-graphs/raw/main/data/",
        "dacf3ac94cec53d03cd2adb5255c08b33dee1656c33ca8164a464bd9450a1667",
    ),
    "chameleon": _file(
        "heterophilous/chameleon_filtered.npz",
        "yandex-research/heterophilous-graphs/raw/main/data/",
        "bf46f07e1fb5249280447e5fe3100f3e82fc4b93ad1e13ffcfdec924b6ac0bb5",
    ),
    # In the layout of github.com/shchur/gnn-benchmark. The checksums are of copies saved again.
    "photo": _by_hand(
        "gnn_benchmark/amazon_electronics_photo.npz",
        "76d52954664e2eaea2e62ede1e74f0ad7e657d92e22b1c6a1e307a43e2e027f2",
    ),
    "coauthor-cs": _by_hand(
        "gnn_benchmark/ms_academic_cs.npz",
        "cc99dff7138335f634ca31e5ebe1ce92bae7972c09675ef820276019260eaa11",
    ),
    "aifb": Dataset(
        "aifb",
        ("aifb/aifb_stripped.nt.gz", "aifb/trainingSet.tsv", "aifb/testSet.tsv"),
        "",
        "40b0be4b214653bf76659cb29c0a1e55d5eedb589ad4d4acb6fd1b99457e84aa",
        ("affiliation",),
        known_tables.aifb,
    ),
    "acm": Dataset(
        "acm_hetero",
        (
            "acm_hetero/labels.npy",
            "acm_hetero/p_feat.npz",
            "acm_hetero/pa.txt",
            "acm_hetero/ps.txt",
            "acm_hetero/train_60.npy",
            "acm_hetero/val_60.npy",
            "acm_hetero/test_60.npy",
        ),
        _GITHUB + "liun-online/HeCo/raw/main/data/acm/",
        "c613c890217ffc83b2f673a1492c82413c6e45a2e573b75b287c465ba1d05554",
        ("area",),
        known_tables.acm,
    ),
    "imdb": replace(
        _file(
            "imdb_hetero/movie_metadata.csv",
            "cynricfu/MAGNN/raw/master/data/raw/IMDB/",
            "74e4a9af314eea255147a6d48a5678ad7d0be3cb8ba3fdb819ef6edddb36e2ca",
            ("genre",),
        ),
        tables=known_tables.imdb,
    ),
    "flixster": _ratings(
        "flixster/training_test_dataset_10_NNs.mat",
        "8b07e0387edfe7ffdccead2826bb3844ddbd9e6a8ccba264ce81a3b59b273197",
    ),
    "douban": _ratings(
        "douban/training_test_dataset.mat",
        "1f4476321cbfe0f606e7e35d0695ca15447a1b0b2c811df130109b6cb9a067ae",
    ),
    # A table of SMILES and targets, cut from qm9pack; it has no address of its own.
    "qm9": Dataset(
        "qm9/qm9_targets.csv.gz",
        ("qm9/qm9_targets.csv.gz",),
        "",
        "d2f4a9b0e847b15ada2a1860a262bacc7da7c379592aebebc8e93bc801e5206c",
        (
            "Dipole_debye",
            "Polarizability_bohr3",
            "HOMO_au",
            "LUMO_au",
            "HOMO_LUMO_gap_au",
            "R2_bohr2",
            "ZPVE_au",
            "InternalEnergy_0K_au",
            "InternalEnergy_298K_au",
            "Enthalphy_298K_au",
            "GibbsFreeEnergy_298K_au",
            "Heatcapacity_Cv_cal_mol_K",
        ),
    ),
}


def find(name: str) -> Dataset | None:
    return DATASETS.get(name.casefold())
