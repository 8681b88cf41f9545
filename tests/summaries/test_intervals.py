import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mplus_boot.results import Op, Parameter
from mplus_boot.summaries.conclusions import Inference
from mplus_boot.summaries.intervals import Candidate, critical_value, least_resamples, p_value
from tests.report.made_up import estimates


def slopes(t, **values):
    """A regression whose slopes all have a standard error of 1."""
    rows = [("", "y", Op.ON, name, value, 1) for name, value in values.items()]
    return Candidate(estimates(*rows), np.array(t, dtype=float))


def half_normal(seed, resamples, count):
    return np.abs(np.random.default_rng(seed).normal(size=(resamples, count)))


def rows(candidates, model, plausible=(), **options):
    found = Inference(candidates, 0.05, **options).rows(model, plausible)
    return {str(row.parameter): row for row in found}


def test_independent_members_get_the_critical_value_of_sidak():
    t = half_normal(1, 19_999, 20)
    rivals = {f"m{k}": slopes(t[:, [k, 10 + k % 2]], **{f"z{k}": 3, "x": 3}) for k in range(10)}
    found = rows(rivals, "m0")
    for name, members, shared in (("y ON z0", 10, False), ("y ON x", 2, True)):
        row = found[name]
        assert row.shared is shared
        assert row.critical == pytest.approx(
            stats.norm.isf((1 - 0.95 ** (1 / members)) / 2), abs=0.03
        )
        assert row.p == pytest.approx(1 - (1 - 2 * stats.norm.sf(3)) ** members, rel=0.2)
        assert (row.low, row.high) == pytest.approx((3 - row.critical, 3 + row.critical))


@given(st.integers(0, 10**6), st.integers(99, 400), st.sampled_from([0.01, 0.05, 0.1, 0.3]))
def test_an_interval_excludes_0_just_when_its_test_rejects(seed, resamples, alpha):
    largest = half_normal(seed, resamples, 3).max(axis=1)
    z = np.r_[largest + 1e-9, largest - 1e-9, 0]
    rejects = p_value(np.broadcast_to(largest, (len(z), resamples)), z) <= alpha
    assert rejects.tolist() == (z > critical_value(largest, alpha)).tolist()


def test_the_allowance_never_shortens_an_interval():
    [row] = rows({"a": slopes(np.full((99, 1), 0.5), x=1.5)}, "a").values()
    assert (row.low, row.high, row.p) == (row.naive_low, row.naive_high, row.naive_p)


def test_a_small_alpha_needs_more_resamples():
    assert [least_resamples(alpha) for alpha in (0.1, 0.01, 0.001)] == [99, 99, 999]


def test_a_failed_fit_borrows_whole_rows_in_rotation_and_an_unknown_error_its_own_column():
    t = np.arange(60.0).reshape(30, 2)
    t[[1, 5]], t[29, 1] = np.nan, np.nan
    completed = slopes(t, a=1, b=1).completed
    assert completed[[1, 5, 29]].tolist() == [[0, 1], [4, 5], [58, 1]]


def test_a_rival_that_often_fails_still_widens_the_family():
    t = half_normal(2, 4999, 10)
    failing = np.where(np.random.default_rng(3).random(t.shape) < 0.6, np.nan, t)
    whole, gappy = (
        rows({f"m{k}": slopes(own[:, [k]], **{f"z{k}": 3}) for k in range(10)}, "m0")["y ON z0"]
        for own in (t, failing)
    )
    assert gappy.critical == pytest.approx(whole.critical, abs=0.08)


def test_a_parameter_known_in_too_few_resamples_gets_no_interval_and_no_say():
    t = half_normal(4, 99, 2)
    t[19:, 1], t[:19, 1] = np.nan, 50
    found = rows({"a": slopes(t, x=3, z=3), "b": slopes(t[:, :1], w=0)}, "a")
    assert np.isnan([found["y ON z"].low, found["y ON z"].p]).all()
    assert found["y ON z"].conclusion == "" and found["y ON x"].critical < 3


def test_naming_parameters_leaves_the_others_out_of_the_family():
    t = half_normal(5, 999, 10)
    rivals = {f"m{k}": slopes(t[:, [k]], **{f"z{k}": 2.4}) for k in range(10)}
    named = rows(rivals, "m0", is_member=lambda key: key.rhs == "z0")["y ON z0"]
    assert named.p < 0.05 < rows(rivals, "m0")["y ON z0"].p


def test_the_four_conclusions_and_the_envelope():
    t = np.full((99, 5), 2.5)
    candidates = {
        "a": slopes(t, firm=5, moved=5, own=5, lost=2.2, null=1),
        "b": slopes(t[:, :4], firm=4, moved=1, lost=2.2, null=1),
    }
    found = rows(candidates, "a", plausible="ab")
    assert [row.conclusion for row in found.values()] == [
        "holds",
        *["depends on the model"] * 2,
        "only if selection is ignored",
        "not significant",
    ]
    firm = found["y ON firm"]
    assert (firm.envelope_low, firm.envelope_high) == pytest.approx((2.04, 6.96), abs=0.001)
    assert np.isnan(found["y ON own"].envelope_low)
    alone = rows(candidates, "a", plausible="a")
    assert [alone[f"y ON {x}"].conclusion for x in ("own", "moved")] == [
        "holds",
        "depends on the model",
    ]


def factor(marker, pair=("y1", "y2")):
    original = estimates(
        ("", "f", Op.BY, "y1", 1, 0 if marker else 0.1),
        ("", "f", Op.BY, "y2", 0.8, 0.1),
        ("", "f", Op.VARIANCE, "", 1, 0.1 if marker else 0),
        ("", pair[0], Op.WITH, pair[1], 0.3, 0.1),
    )
    return Candidate(original, np.ones((99, 4)))


def test_an_envelope_needs_the_same_scale_in_every_candidate():
    def has_envelope(other, **options):
        found = rows({"a": factor(True), "b": other}, "a", **options)
        return [not np.isnan(found[name].envelope_low) for name in ("f BY y2", "y1 WITH y2")]

    assert has_envelope(factor(True, ("y2", "y1"))) == [True, True]
    assert has_envelope(factor(False)) == [False, True]
    assert has_envelope(factor(True), same_values=False) == [False, False]
    assert "f BY y1" not in rows({"a": factor(True), "b": factor(False)}, "a")


def test_classes_of_different_models_are_not_taken_to_correspond():
    def mixture(first, second):
        original = estimates(
            *((f"c#{k}", "y", Op.ON, "x", v, 1) for k, v in ((1, first), (2, second))),
            *((f"c#{k}", "y", Op.ON, "z", 4, 1) for k in (1, 2)),
        )
        return Candidate(original, np.ones((99, 4)))

    found = rows({"a": mixture(5, 0), "b": mixture(0.1, 5)}, "a", "ab", class_variables=["c"])
    assert np.isnan(found["c#1: y ON x"].envelope_low)
    assert found["c#1: y ON x"].conclusion == "holds"
    assert found["c#1: y ON z"].envelope_low == pytest.approx(2.04, abs=0.001)


def test_the_variables_of_an_indirect_effect_are_its_ends():
    for path in ("m1 m2 x", "x", "x (total)", "x (via m)"):
        assert Parameter("", "y", Op.IND, path).variables == ("y", "x")


def test_growth_factors_with_another_origin_of_time_get_no_envelope():
    def growth(*times):
        loadings = [("", "i", Op.BY, f"y{k}", 1, 0) for k in range(3)]
        loadings += [("", "s", Op.BY, f"y{k}", time, 0) for k, time in enumerate(times)]
        return Candidate(estimates(*loadings, ("", "i", Op.ON, "x", 1, 0.1)), np.ones((99, 7)))

    for times, is_alike in (((1, 2, 3), True), ((2, 3, 4), False)):
        [row] = rows({"a": growth(1, 2, 3), "b": growth(*times)}, "a").values()
        assert np.isfinite(row.envelope_low) == is_alike


def test_a_rival_that_constrains_an_effect_to_0_does_not_agree():
    def new(value, error):
        return Candidate(estimates(("", "d", Op.NEW, "", value, error)), np.ones((99, 1)))

    assert rows({"a": new(1, 0.1), "b": new(1e-9, 0)}, "a", "ab")["d"].conclusion != "holds"


@pytest.mark.parametrize(("second", "conclusion"), [(5, "holds"), (0, "depends on the model")])
def test_a_common_effect_on_a_class_is_matched_to_a_rivals_for_each_earlier_class(
    second, conclusion
):
    t = half_normal(2, 199, 2)
    common = estimates(("", "c2#1", Op.ON, "x", 5, 1))
    own = estimates(("c1#1", "c2#1", Op.ON, "x", 5, 1), ("c1#2", "c2#1", Op.ON, "x", second, 1))
    rivals = {"common": Candidate(common, t[:, :1]), "own": Candidate(own, t)}
    found = rows(rivals, "common", rivals, class_variables=["c1", "c2"])
    assert found["c2#1 ON x"].conclusion == conclusion
