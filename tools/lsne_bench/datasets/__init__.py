"""Labelled photos, from the layouts that their publishers use."""

from lsne_bench.datasets.dataset import Dataset, Photo, Split, read
from lsne_bench.datasets.layouts import dataset_for, load

__all__ = ["Dataset", "Photo", "Split", "dataset_for", "load", "read"]
