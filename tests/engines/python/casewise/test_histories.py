"""The forward-backward algorithm on response patterns against the same on cells."""

import numpy as np
import pytest

from mplus_boot.engines.python.casewise.likelihood.histories import Histories
from mplus_boot.engines.python.casewise.likelihood.markov import ChainChunk
from tests.engines.python.casewise.specimens import simulated
from tests.engines.python.casewise.test_likelihood import Bench
from tests.engines.python.casewise.transition_models import (
    chain_data,
    chain_model,
    transition_model,
)

SPECIMENS = (
    "stayers, random intercept",
    "random intercept, covariate",
    "known class, unequal classes, items",
)


def incomplete(n_waves, n_items=2):
    columns = chain_data(150, [[0.8, 0.2], [0.3, 0.7]], n_waves, n_items)[0]
    rng = np.random.default_rng(1)
    holed = {name: np.where(rng.random(150) < 0.2, np.nan, own) for name, own in columns.items()}
    return chain_model(holed, 2)


def histories_of(model):
    bench = Bench(model)
    return ChainChunk(bench.structure, bench.cells, np.float64, adaptive=False).histories


@pytest.mark.parametrize("kind", [*SPECIMENS, 2, 5])
def test_both_give_the_same_likelihood_gradient_and_class_sizes(kind, monkeypatch):
    bench = Bench(transition_model(kind, simulated(45)) if kind in SPECIMENS else incomplete(kind))
    points, asked = bench.points(3), []
    monkeypatch.setattr(Histories, "are_few", lambda *_: False)
    by_cell = bench.objective()(points)
    monkeypatch.setattr(Histories, "are_few", lambda *_: asked.append(True) or True)
    by_history = bench.objective()(points)
    assert asked
    assert by_history.value == pytest.approx(by_cell.value, abs=1e-9)
    assert by_history.gradient == pytest.approx(by_cell.gradient, abs=1e-9)
    assert by_history.sizes == pytest.approx(by_cell.sizes, abs=1e-9)
    assert bench.objective().values(points) == pytest.approx(by_cell.value, abs=1e-9)


def test_they_serve_only_where_responses_recur():
    assert histories_of(incomplete(3))
    assert not histories_of(incomplete(2, n_items=8))


@pytest.mark.parametrize("name", ["covariates", "unequal classes, counts", "probabilities"])
def test_nor_do_they_serve_other_outcomes_or_transitions_that_differ_between_cells(name):
    assert not histories_of(transition_model(name, simulated(45)))
