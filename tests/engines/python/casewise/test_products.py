"""The logit kernel's products are the exponentials of its sums."""

from types import SimpleNamespace

import numpy as np
import pytest

from mplus_boot.engines.python.casewise.likelihood.kernels import LogitKernel
from mplus_boot.engines.python.casewise.likelihood.term import Scratch
from mplus_boot.model.families.nominal import Nominal
from mplus_boot.model.families.ordinal import OrdinalLogit


@pytest.mark.parametrize("seed", range(30))
def test_products_and_their_gradient_are_those_of_the_sums(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(2, 6, rng.integers(1, 7))
    ends = (counts - 1).cumsum()
    outcomes = [
        SimpleNamespace(
            family=rng.choice([Nominal, OrdinalLogit])(k), linear=slice(end - k + 1, end)
        )
        for k, end in zip(counts.tolist(), ends.tolist(), strict=True)
    ]
    sizes = np.sort(rng.integers(1, 90, rng.integers(1, 5)))
    context = np.repeat(range(len(sizes)), sizes)
    u = rng.integers(-(seed % 2), counts, (len(context), len(counts)))  # -1 is missing
    kernel = LogitKernel(outcomes, np.arange(len(counts)), u, context, np.float64)
    t, weights = rng.normal(0, 4, (len(sizes), ends[-1], 2, 3)), rng.random((len(u), 6))
    logs, of_logs = kernel(to_logs := t.copy(), Scratch(np.float64))
    products, of_products = kernel(to_products := t.copy(), Scratch(np.float64), exponentiated=True)
    assert np.log(products) == pytest.approx(logs, abs=1e-9)
    of_logs(weights)
    of_products(weights)
    assert to_products == pytest.approx(to_logs)
