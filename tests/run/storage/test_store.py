import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mplus_boot.results import Estimates, FitResult, Op, Parameter, Status
from mplus_boot.run.storage import encoding
from mplus_boot.run.storage.encoding import FrameLabel
from mplus_boot.run.storage.store import Store

names = st.builds(Parameter, st.text(), st.text(), st.sampled_from(Op), st.text())
states = arrays(st.sampled_from(["f8", "f4", "i8", "?"]), array_shapes(min_dims=0, min_side=0))


@st.composite
def fits(draw):
    parameters = tuple(draw(st.lists(names, max_size=3)))
    values, errors = draw(arrays(float, (2, len(parameters))))
    return FitResult(
        draw(st.sampled_from(Status)),
        reason=draw(st.text()),
        n=draw(st.none() | st.integers()),
        loglik=draw(st.none() | st.floats()),
        replicated=draw(st.none() | st.booleans()),
        start_logliks=tuple(draw(st.lists(st.floats(), max_size=3))),
        notes=tuple(draw(st.lists(st.text(), max_size=2))),
        estimates=Estimates(parameters, values, errors),
        state=draw(st.dictionaries(st.text(), states, max_size=2)),
    )


def exactly(fit):
    held = [fit.estimates.values, fit.estimates.errors, *fit.state.values()]
    head = repr(replace(fit, estimates=None)), repr(fit.estimates.parameters), list(fit.state)
    return head, [(array.dtype, array.shape, array.tobytes()) for array in held]


def frame(*numbers, key="k", loglik=-1.0):
    made = [FitResult(Status.PROPER, n=number, loglik=loglik) for number in numbers]
    return encoding.encode(FrameLabel(key, numbers, 0.5, "run", ()), made)


def reopened(folder):
    store = Store(folder)
    store.refresh()
    return store


@given(st.lists(fits(), min_size=1, max_size=3))
def test_fits_come_back_exactly(made):
    encoded = encoding.encode(FrameLabel("k", list(range(len(made))), 0.0, "run", ()), made)
    assert list(map(exactly, encoding.read_fits(io.BytesIO(encoded)))) == list(map(exactly, made))


def test_numpy_scalars_are_stored_as_plain_numbers():
    made = FitResult(Status.PROPER, n=np.int64(3), loglik=np.float32(1.5), replicated=np.True_)
    [back] = encoding.read_fits(
        io.BytesIO(encoding.encode(FrameLabel("k", [1], 0, "", ()), [made]))
    )
    assert (back.n, back.loglik) == (3, 1.5)
    assert back.replicated is True


def test_damage_anywhere_loses_only_what_follows_and_never_changes_a_fit():
    first, content = frame(1), frame(1) + frame(2, 3)
    for position in range(len(content)):
        flipped = bytearray(content)
        flipped[position] ^= 0x11
        for damaged in (bytes(flipped), content[:position]):
            found = [label.samples for _, label in encoding.scan(io.BytesIO(damaged), len(damaged))]
            assert found == ([[1]] if position >= len(first) else [])


@given(st.binary(max_size=200) | st.just(bytes(100)))
def test_a_foreign_file_holds_no_fits(content):
    assert list(encoding.scan(io.BytesIO(content), len(content))) == []


def test_saving_often_makes_no_more_files(tmp_path, monkeypatch):
    monkeypatch.setattr("mplus_boot.run.storage.store.VOLUME_BYTES", 20 * len(frame(10)))
    store = Store(tmp_path)
    for number in range(10, 60):
        store.add(frame(number))
        store.save()
    assert len(list(tmp_path.iterdir())) == 3
    assert [fit.n for fit in reopened(tmp_path).fits("k", range(10, 60))] == list(range(10, 60))


def test_a_reader_follows_a_volume_that_its_writer_has_replaced(tmp_path):
    writer = Store(tmp_path)
    writer.add(frame(1))
    writer.save()
    reader = reopened(tmp_path)
    writer.add(frame(2))
    writer.save()
    assert reader.head("k", 1)["n"] == 1
    reader.refresh()
    assert sorted(reader.samples("k")) == [1, 2]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_all_processes_take_the_same_of_two_copies(tmp_path, order):
    stores = [Store(tmp_path), Store(tmp_path)]
    for index in order:
        stores[index].add(frame(1, loglik=-1.0 - index))
        stores[index].save()
    for store in stores:
        store.refresh()
    assert len({store.head("k", 1)["loglik"] for store in [*stores, reopened(tmp_path)]}) == 1
