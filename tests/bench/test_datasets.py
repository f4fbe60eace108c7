import hashlib
import os
import pickle
import tarfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import cv2
import numpy as np
import pytest

from lsne_bench.datasets import cifar, dataset_for, load, read
from lsne_bench.datasets.layouts import ZAPPOS
from lsne_bench.job import Job
from lsne_edge.errors import InputError


def save(path, shade=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.full((8, 8, 3), shade, np.uint8))


def write_cifar(root, files, **meta):
    """Each image is pure red, as bright as its label."""
    root.mkdir(parents=True)
    for name, (key, labels) in files.items():
        planes = np.zeros((len(labels), 3, 1024), np.uint8)
        planes[:, 0] = np.array(labels)[:, None]
        (root / name).write_bytes(pickle.dumps({"data": planes.reshape(-1, 3072), key: labels}))
    (root / ("meta" if "train" in files else "batches.meta")).write_bytes(pickle.dumps(meta))


def write_cifar_100(root):
    files = {"train": ("fine_labels", list(range(100))), "test": ("fine_labels", [7, 3])}
    write_cifar(root / "cifar-100-python", files, fine_label_names=sorted(cifar.COARSE))


def test_zappos_keeps_a_product_on_one_side_and_skips_damaged_files(tmp_path, caplog):
    root = tmp_path / "ut-zap50k-images"
    for kind in ("Shoes/Loafers", "Boots/Ankle"):
        for product in range(10):
            for colour in range(3):
                save(root / kind / f"Brand {product % 2}." / f"{product}.{colour}.jpg")
    (root / "Boots/Ankle/Brand 0./99.1.jpg").write_bytes(b"not a photo")
    data = load(tmp_path)
    assert (data.name, data.classes) == (ZAPPOS, ["Boots/Ankle", "Shoes/Loafers"])
    assert (len(data.train.photos), len(data.test.photos)) == (48, 12)
    train, test = ({path.name.split(".")[0] for path in part.photos} for part in (data.train, data.test))
    assert not train & test
    assert "99.1.jpg" in caplog.text


@pytest.mark.parametrize(("names", "synsets"), [(["n01234567", "n07654321"], True), (["a", "b"], False)])
def test_a_folder_per_class_is_split_without_overlap(tmp_path, names, synsets):
    for label, name in enumerate(names):
        for number in range(10):
            save(tmp_path / name / f"{number}.JPEG", 100 * label)
    data = load(tmp_path)
    assert (data.name == "ImageNet synsets") == synsets
    assert np.bincount(data.test.labels).tolist() == [2, 2]
    assert len({*data.train.photos, *data.test.photos}) == 20
    assert [read(photo)[0, 0, 0] // 100 for photo in data.train.photos] == data.train.labels.tolist()
    smaller, larger = (data.subset(names[1:], train=count).train.photos for count in (3, 5))
    assert smaller == larger[:3]


def test_groceries_keep_their_own_splits_and_superclasses(tmp_path):
    root = tmp_path / "dataset"
    root.mkdir()
    (root / "classes.csv").write_text("Name,ID,Coarse,Coarse ID\nKiwi,1,Kiwi,1\nGala,0,Apple,0\n")
    for split in ("train", "val", "test"):
        (root / f"{split}.txt").write_text(f"{split}/Kiwi/k.jpg, 1, 1\n{split}/Apple/Gala/g.jpg, 0, 0\n")
    data = load(tmp_path)
    assert data.classes == ["Gala", "Kiwi"]
    assert data.coarse == {"Gala": "Apple", "Kiwi": "Kiwi"}
    assert data.val.of_class(0) == [root / "val/Apple/Gala/g.jpg"]


def test_official_cifar_10_comes_out_as_bgr(tmp_path):
    files = {f"data_batch_{n}": ("labels", [n, n + 1]) for n in range(1, 6)} | {"test_batch": ("labels", [9])}
    write_cifar(tmp_path / "cifar-10-batches-py", files, label_names=cifar.TEN)
    data = load(tmp_path)
    assert (data.name, len(data.train.photos)) == ("CIFAR-10", 10)
    assert data.test.photos[0][31, 31].tolist() == [0, 0, 9]


def test_cifar_100_as_png_folders_has_its_superclasses(tmp_path):
    for split in ("train", "test"):
        for name in cifar.COARSE:
            save(tmp_path / split / name / "a.png")
    data = load(tmp_path)
    assert (data.name, data.coarse["otter"]) == ("CIFAR-100", "aquatic_mammals")
    assert np.unique(list(data.coarse.values()), return_counts=True)[1].tolist() == [5] * 20


@pytest.fixture
def site(tmp_path):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_is_checked(tmp_path, site, monkeypatch):
    write_cifar_100(tmp_path)
    archive = tmp_path / cifar.ARCHIVES["CIFAR-100"][0]
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(tmp_path / "cifar-100-python", "cifar-100-python")
    monkeypatch.setenv("LSNE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cifar, "SITE", site)
    with pytest.raises(InputError, match=r"corrupted.*--data"):
        cifar.download("CIFAR-100")
    digest = hashlib.md5(archive.read_bytes()).hexdigest()
    monkeypatch.setitem(cifar.ARCHIVES, "CIFAR-100", (archive.name, digest))
    assert cifar.download("CIFAR-100").test.labels.tolist() == [7, 3]


def test_a_cifar_file_can_hold_only_arrays(tmp_path):
    write_cifar_100(tmp_path)
    (tmp_path / "cifar-100-python/train").write_bytes(pickle.dumps(os.getcwd))
    with pytest.raises(InputError, match="asks for posix.getcwd"):  # noqa: RUF043
        load(tmp_path)


def test_missing_data_says_how_to_get_it(tmp_path):
    with pytest.raises(InputError, match=r"--data DIR.*ut-zap50k-images\.zip"):
        dataset_for(Job("scenario-2", tmp_path), ZAPPOS)
    with pytest.raises(InputError, match="no folder"):
        load(tmp_path / "absent")
