import numpy as np
import pytest

from lsne_bench import peers
from lsne_bench.experiments.field import METHODS, PaperRecipe
from lsne_bench.incremental import accuracy

OWN_ENVIRONMENT = "avalanche-lib is not a dependency: install it in an environment of its own"


@pytest.fixture
def classes():
    """Six base classes, two new ones, and 40 held-out samples of each."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(8, 140, 24)) @ (np.eye(24) + 0.2 * rng.normal(size=(24, 24)))
    x = (1 + 1.5 * rng.normal(size=(8, 1, 24)) + noise).astype(np.float32)
    return list(x[:6, 40:]), list(x[6:, 40:50]), *peers.stack(list(x[:, :40]))


@pytest.mark.parametrize("name", METHODS)
def test_every_method_learns_separate_classes(name, classes):
    base, new, x, y = classes
    kind = METHODS[name]
    sizes = [32, 500] if kind is PaperRecipe else [300] if issubclass(kind, peers.Ranpac) else []
    settings = {key: values[len(values) // 2] for key, values in kind.grid.items()}
    assert accuracy(kind(base, *sizes).teach(new, **settings)(x).argmax(axis=1) == y, y) > 85


@pytest.mark.parametrize("width", [100, 1000])
def test_ranpac_is_ridge_regression_with_more_samples_than_features_or_fewer(width, classes):
    from sklearn.linear_model import Ridge

    base, new, x, _ = classes
    method, (known, y) = peers.Ranpac(base, width), peers.stack([*base, *new])
    reference = Ridge(0.3, fit_intercept=False).fit(method.lift(known), np.eye(8)[y])
    assert method.teach(new, 0.3)(x) == pytest.approx(reference.predict(method.lift(x)), abs=2e-3)


def test_accuracy_weighs_classes_equally():
    assert accuracy(np.array([True, True, True, False]), np.array([0, 0, 0, 1])) == 50


def test_slda_agrees_with_avalanche(classes):
    supervised = pytest.importorskip("avalanche.training.supervised", reason=OWN_ENVIRONMENT)
    import torch

    base, new, x, _ = classes
    model = supervised.StreamingLDA(
        slda_model=torch.nn.Identity(),
        criterion=None,
        input_size=x.shape[1],
        num_classes=len(base) + len(new),
        shrinkage_param=0.1,
    )
    model.fit_base(*map(torch.tensor, peers.stack(base)))
    for row, k in zip(*map(torch.tensor, peers.stack(new)), strict=True):
        model.fit(row[None], len(base) + k[None])
    ours, theirs = peers.Slda(base).teach(new, 0.1)(x), model.predict(torch.tensor(x)).numpy()
    assert (ours.argmax(axis=1) == theirs.argmax(axis=1)).mean() > 0.95


def test_fecam_agrees_with_avalanche(classes):
    fecam = pytest.importorskip("avalanche.models.fecam", reason=OWN_ENVIRONMENT)
    import torch

    base, new, x, _ = classes
    model = fecam.FeCAMClassifier(tukey=False, shrink1=3, shrink2=1)
    known, y = map(torch.tensor, peers.stack([*base, *new]))
    model.update_class_means_dict(fecam.compute_means(known, y))
    model.update_class_cov_dict(model.apply_cov_transforms(fecam.compute_covariance(known, y)))
    # Ours shrinks towards no negative mean covariance, which keeps the matrix positive definite.
    assert peers.Fecam(base).teach(new, 3, 1)(x) == pytest.approx(model(torch.tensor(x)).numpy(), rel=0.02)
