import numpy as np
import pytest

from lsne_edge.learning.centres import fit_centres
from lsne_edge.learning.gmm import fit_mixture
from lsne_edge.learning.novelty import Metric, agreement, calibrate, score
from lsne_edge.learning.sgd import unit

DIM = 128
METRIC = Metric(np.zeros(DIM, np.float32), None, 0.5)


def views(centre, spread, count, rng):
    return (centre + spread * rng.normal(size=(count, DIM))).astype(np.float32)


@pytest.mark.parametrize("seed", range(5))
def test_agreement_is_the_mean_cosine_of_pairs_even_from_a_compressed_mixture(seed):
    rng = np.random.default_rng(seed)
    x = views(rng.normal(size=DIM), rng.uniform(0.4, 1.5), 200, rng)
    cosines = unit(x) @ unit(x).T
    assert agreement(METRIC, fit_mixture(x, 4), 200, 0.5) == pytest.approx(
        cosines[np.triu_indices(200, 1)].mean(), abs=0.02
    )


@pytest.mark.parametrize("spread", [0.3, 0.6, 0.9])
def test_tight_and_loose_classes_both_accept_their_own_and_refuse_strangers(spread):
    rng = np.random.default_rng(0)
    centre = rng.normal(size=DIM)
    gate = calibrate(METRIC, fit_mixture(views(centre, spread, 12, rng), 9), 12, True, None)
    relative = 0.55 * centre + 0.85 * rng.normal(size=DIM)
    own, other = (
        [score(gate.margin(u)) for u in METRIC(views(at, spread, 100, rng))] for at in (centre, relative)
    )
    assert np.mean(np.array(own) > 0.5) > 0.9 and np.mean(np.array(other) > 0.5) < 0.1


def test_a_rare_view_that_was_taught_is_accepted_and_a_mistake_is_not():
    rng = np.random.default_rng(0)
    front, back = rng.normal(size=(2, DIM))
    mixture = fit_mixture(np.vstack([views(front, 0.2, 48, rng), views(back, 0.2, 2, rng)]), 9)
    twin = views(front, 0.7, 1, rng)
    plain, corrected = (calibrate(METRIC, mixture, 50, True, wrong) for wrong in (None, fit_mixture(twin, 1)))
    assert plain.margin(METRIC(views(back, 0.2, 1, rng))[0]) > 0
    assert plain.margin(METRIC(twin)[0]) > 0 > corrected.margin(METRIC(twin)[0])
    assert corrected.margin(METRIC(views(front, 0.2, 1, rng))[0]) > 0


def test_centres_cover_their_vectors_before_and_after_merging():
    rng = np.random.default_rng(0)
    a, b = (unit(np.vstack([views(rng.normal(size=DIM), 0.2, 20, rng) for _ in range(3)])) for _ in range(2))
    merged = fit_centres(a, 6).merged(fit_centres(b, 6), 6)
    assert merged.counts.sum() == 120 and len(merged.codes) == 6
    assert (np.vstack([a, b]) @ merged.directions.T).max(axis=1).min() > 0.9
