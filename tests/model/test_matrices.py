import numpy as np
import pytest
from scipy.special import expit

from mplus_boot.model.classes import log_priors
from mplus_boot.model.matrices import Layout
from tests.inputs import spec_of, table_of


def filled(*parts):
    table = table_of(spec_of(*parts), n_categories=3)
    layout = Layout(table)
    values = np.array([row.value or 0.0 for row in table.rows])
    return layout, layout.fill(np.stack([0 * values, values]))


def test_each_kind_of_row_has_its_place():
    model = (
        "f BY y@1 u@2; f ON x@3; y WITH f@4; y@5; [y@6 u$1@7 u$2@8];\n[n#2@9]; n#1 ON f@10 x@11;"
    )
    layout, matrices = filled("y u n x", model, "CATEGORICAL = u; NOMINAL = n;")
    assert layout.variables == ("y", "u", "n", "f")
    assert matrices.paths[1, 0, :, 3].tolist() == [1, 0, 0, 0]
    assert matrices.slopes[1, 0, :, 0].tolist() == [0, 0, 0, 3]
    assert matrices.covariances[1, 0, [0, 3, 0], [3, 0, 0]].tolist() == [4, 4, 5]
    assert matrices.intercepts[1, 0].tolist() == [6, 0, 0, 0]
    # The linear predictors are those of u$1, u$2, n#1 and n#2.
    assert matrices.linear_constants[1, 0].tolist() == [7, 8, 0, 9]
    assert matrices.linear_paths[1, 0, :, 3].tolist() == [-2, -2, 10, 0]
    assert matrices.linear_slopes[1, 0, :, 0].tolist() == [0, 0, 11, 0]


def test_a_blocks_probability_is_the_known_classs_times_the_latent_one_given_it():
    classes = "CLASSES = cg(2) c(3); KNOWNCLASS = cg (g = 0 1);"
    model = "[cg#1@1 c#1@.5]; cg ON x@-1; c#1 ON cg#1@2; c#2 ON x@3;"
    layout, matrices = filled("y x g", model, classes, "TYPE = MIXTURE;")
    priors = np.exp(log_priors(layout.table, matrices, np.array([[0.0], [2.0]])))
    odds = np.exp([[2.5, 6, 0], [0.5, 6, 0]])
    expected = expit([[-1], [1]]) * odds / odds.sum(axis=1, keepdims=True)
    assert priors[1, 1] == pytest.approx(expected.ravel())
    assert priors[0] == pytest.approx(np.full((2, 6), 1 / 6))
