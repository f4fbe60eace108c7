import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from lsne_bench.features import Backbone
from lsne_bench.job import Job
from lsne_bench.report import run_and_report
from lsne_bench.sweep import grid, sweep


def test_an_interrupted_sweep_resumes_and_other_data_starts_afresh(tmp_path):
    ran = []

    def trial(shared, seed):
        ran.append(seed)
        if ran == [0, 1, 2]:
            raise KeyboardInterrupt
        return shared * seed

    job, trials = Job("test", tmp_path), grid(seed=range(4))
    with pytest.raises(KeyboardInterrupt):
        sweep(job, trial, np.ones(1), trials)
    assert sweep(job, trial, np.ones(1), trials) == [[0], [1], [2], [3]]
    assert ran == [0, 1, 2, 2, 3]
    assert sweep(job, trial, np.full(1, 2), trials) == [[0], [2], [4], [6]]


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """Two pictures, and an empty feature cache."""
    monkeypatch.setattr("lsne_bench.features.cache_folder", lambda: tmp_path)
    return list(np.random.default_rng(0).integers(0, 256, (2, 40, 40, 3), np.uint8))


def test_features_are_the_extractors_own_and_computed_once(photos, monkeypatch):
    backbone = Backbone()
    first = backbone.embed(photos)
    np.testing.assert_allclose(first[1], backbone.extractor.embed(photos[1]), atol=1e-3)
    again = Backbone()
    assert again.identity == backbone.identity
    monkeypatch.delattr(again, "extractor")
    np.testing.assert_array_equal(again.embed(photos[::-1]), first[::-1])


def test_features_are_computed_again_when_the_same_model_answers_differently(photos, monkeypatch):
    before = Backbone().embed(photos)
    monkeypatch.setattr("lsne_edge.vision.colour.DARK", 100)
    changed = Backbone()
    after = changed.embed(photos)
    assert not np.allclose(after, before, atol=1e-3)
    np.testing.assert_allclose(after, changed.run(photos), atol=1e-3)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """The address of a Ray cluster that listens on loopback and calls nobody."""
    # Without this file, Ray asks the cloud providers' metadata services where it runs, even with stats off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system: loopback only
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = (
        f"--head --block --node-ip-address=127.0.0.1 --port={port} --num-cpus=1 --include-dashboard=false"
    )
    with subprocess.Popen(
        [Path(sys.executable).with_name("ray"), "start", *options.split()],
        env=os.environ | {"HOME": str(tmp_path), "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        text=True,
    ) as head:
        try:
            assert any("runtime started" in line for line in head.stdout)
            yield f"127.0.0.1:{port}"
        finally:
            head.terminate()
            head.communicate()


def test_a_ray_cluster_gives_equal_results(tmp_path, cluster):
    command = [sys.executable, "-m", "lsne_bench", "run", "scenario-2", "--quick", "--ray", cluster]
    run_and_report(Job("scenario-2", tmp_path / "here", quick=True))
    subprocess.run([*command, "--out", tmp_path / "there"], check=True, timeout=300)
    here, there = (json.loads((tmp_path / name / "results.json").read_text()) for name in ("here", "there"))
    assert (here["plots"], here["tables"]) == (there["plots"], there["tables"])
