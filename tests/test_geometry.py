import dataclasses
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import xbearing as xb
from tests.signals import GEOMETRY


def test_the_6205_has_the_published_orders():
    orders = GEOMETRY.bpfo, GEOMETRY.bpfi, GEOMETRY.bsf, GEOMETRY.ftf
    assert orders == pytest.approx((3.5848, 5.4152, 2.3567, 0.3983), abs=1e-4)


def test_the_contact_angle_is_in_degrees():
    assert xb.Geometry(10, 1, 5, contact_angle=60).bpfo == pytest.approx(4.5)


def test_orders_alone_make_a_frozen_geometry():
    geometry = xb.Geometry.from_orders(**GEOMETRY.orders)
    assert geometry.orders == GEOMETRY.orders
    with pytest.raises(dataclasses.FrozenInstanceError):
        geometry.bpfo = 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((9, 39.04, 7.94), "do not fit"),
        ((40, 7.94, 39.04), "do not fit"),
        ((9.5, 7.94, 39.04), "whole number"),
        ((9, -1, 39.04), "above zero"),
        ((9, 7.94, float("nan")), "finite"),
        ((9, 7.94, 39.04, 120), "degrees"),
    ],
)
def test_impossible_dimensions_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        xb.Geometry(*arguments)


def test_frequencies_are_not_taken_for_orders():
    with pytest.raises(xb.MetadataError, match="divide frequencies"):
        xb.Geometry.from_orders(bpfo=107, bpfi=162, bsf=70, ftf=11.9)


@given(
    count=st.integers(5, 40),
    fill=st.floats(0.4, 1),
    angle=st.floats(0, 60),
    rings=st.sampled_from([1, 1, 0.31, 2.9, 3]),
    outer_turns=st.booleans(),
)
def test_any_real_bearings_rounded_orders_are_accepted(count, fill, angle, rings, outer_turns):
    true = xb.Geometry(count, fill * math.sin(math.pi / count), 1, angle)
    orders = true.orders | ({"ftf": 1 - true.ftf} if outer_turns else {})
    orders = {name: round(rings * value, 3) for name, value in orders.items()}
    assert xb.Geometry.from_orders(**orders).orders == orders
    derived = xb.Geometry.from_orders(bpfo=true.bpfo, bpfi=true.bpfi, contact_angle=angle)
    assert derived.orders == pytest.approx(true.orders)
    assert derived.n_elements == count


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"bsf": 4.7135}, "halve it, to 2.35675"),
        ({"bsf": 0.9}, "contradicts"),
        ({"ftf": 0.45}, "No bearing"),
        ({"ftf": 0.3}, "No bearing"),
        ({"bpfi": 5.9, "ftf": None}, "add up"),
        ({"bpfo": 107.2, "bpfi": 161.8, "bsf": None, "ftf": None}, "Hz"),
        ({"bpfo": 5.4152, "bpfi": 3.5848}, "names"),
        ({"bpfo": 4.5, "bpfi": 4.5, "bsf": None, "ftf": None}, "thrust"),
    ],
)
def test_orders_that_contradict_each_other_are_refused(changed, message):
    with pytest.raises(xb.MetadataError, match=message):
        xb.Geometry.from_orders(**GEOMETRY.orders | changed)
