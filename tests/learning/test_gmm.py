import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsne_edge.learning.gmm import Mixture, components_within, fit_mixture, maximise, merge, responsibilities


def blobs(apart):
    rng = np.random.default_rng(0)
    sizes, deviations = (300, 200, 100), rng.uniform(0.5, 1.5, (3, 6))
    parts = zip(sizes, apart * rng.normal(size=(3, 6)), deviations, strict=True)
    return np.concatenate([rng.normal(mean, deviation, (n, 6)) for n, mean, deviation in parts])


def moments(mixture):
    means, shares = mixture.means.astype(float), mixture.counts / mixture.counts.sum()
    return mixture.mean, shares @ (mixture.variances + (means - mixture.mean) ** 2)


def test_em_steps_match_scikit_learn():
    sklearn = pytest.importorskip("sklearn.mixture")
    x = blobs(apart=1)
    theirs = sklearn.GaussianMixture(3, covariance_type="diag", reg_covar=0, tol=1e-12, max_iter=2000)
    theirs.set_params(random_state=0).fit(x)
    shares = responsibilities(x, theirs.weights_, theirs.means_, theirs.covariances_)
    assert shares == pytest.approx(theirs.predict_proba(x), abs=1e-9)
    counts, means, variances = maximise(x, shares)
    assert counts / len(x) == pytest.approx(theirs.weights_, abs=1e-4)
    assert means == pytest.approx(theirs.means_, abs=1e-4)
    assert variances == pytest.approx(theirs.covariances_, abs=1e-4)


def test_a_fit_finds_what_scikit_learn_finds():
    sklearn = pytest.importorskip("sklearn.mixture")
    x = blobs(apart=3)
    theirs, ours = (
        sklearn.GaussianMixture(3, covariance_type="diag", n_init=10, random_state=0).fit(x),
        fit_mixture(x, 3),
    )
    a, b = ours.counts.argsort(), theirs.weights_.argsort()
    assert ours.counts[a] / len(x) == pytest.approx(theirs.weights_[b], abs=0.01)
    assert ours.means[a].astype(float) == pytest.approx(theirs.means_[b], abs=0.05)
    assert ours.variances[a].astype(float) == pytest.approx(theirs.covariances_[b], rel=0.1)


def test_samples_have_the_moments_of_the_data():
    x = blobs(apart=3)
    drawn = fit_mixture(x, 3).sample(20_000, np.random.default_rng(0))
    assert drawn.mean(axis=0) == pytest.approx(x.mean(axis=0), abs=0.05)
    assert drawn.std(axis=0) == pytest.approx(x.std(axis=0), rel=0.03)


@pytest.mark.parametrize("copies", [1, 3, 50])
def test_identical_samples_replay_as_themselves(copies):
    mixture = fit_mixture(np.tile([1.0, -2.0, 0.5], (copies, 1)), 4)
    assert mixture.counts.sum() == copies
    assert (mixture.sample(5, np.random.default_rng(0)) == [1, -2, 0.5]).all()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 25), min_size=2, max_size=6), st.integers(1, 6))
def test_merging_keeps_the_moments_at_bounded_size(sizes, components):
    rng = np.random.default_rng(sizes)
    rounds = [rng.normal(rng.normal(size=5), 1, (n, 5)) for n in sizes]
    mixture = fit_mixture(rounds[0], components)
    for x in rounds[1:]:
        mixture = merge(mixture, fit_mixture(x, components), components)
    x, (mean, variance) = np.concatenate(rounds), moments(mixture)
    assert len(mixture.counts) <= components
    assert mixture.counts.sum() == pytest.approx(len(x), abs=0.01)
    assert mean == pytest.approx(x.mean(axis=0), abs=0.01)
    assert variance == pytest.approx(x.var(axis=0), rel=0.02, abs=0.01)


def test_an_early_view_outlasts_many_later_ones():
    rng = np.random.default_rng(0)
    mixture = fit_mixture(np.full((1, 8), 10.0), 4)
    for _ in range(30):
        mixture = merge(mixture, fit_mixture(rng.normal(size=(8, 8)), 4), 4)
    assert (mixture.means == 10).all(axis=1).any()


def test_a_mixture_fits_in_the_bytes_it_was_sized_for():
    mixture = fit_mixture(np.random.default_rng(0).normal(size=(60, 505)), components_within(20_000, 505))
    assert 18_000 < mixture.counts.nbytes + mixture.means.nbytes + mixture.variances.nbytes <= 20_000


@pytest.mark.parametrize("x", [np.zeros((0, 3)), np.zeros(3), np.array([[1, np.nan]])])
def test_unusable_samples_are_refused(x):
    with pytest.raises(ValueError, match="at least one sample"):
        fit_mixture(x, 2)


@pytest.mark.parametrize(
    "parts", [([1, 1], [[0]], [[0]]), ([0], [[0]], [[0]]), ([1], [[0]], [[-1]]), ([1], [[np.inf]], [[0]])]
)
def test_a_damaged_mixture_is_refused(parts):
    with pytest.raises(ValueError, match="mixture"):
        Mixture(*map(np.array, parts))
