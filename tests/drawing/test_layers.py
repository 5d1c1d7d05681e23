"""The layout of large graphs."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bnframe.drawing.layers import layered_centres
from bnframe.plugin import layout
from support import networks, random_network


@given(networks(most=9), st.integers(0, 999))
def test_boxes_are_apart_and_arcs_point_down(network, seed):
    parents = network.model.parents
    sizes = np.random.default_rng(seed).uniform(10, 200, (len(parents), 2))
    centres = layered_centres(parents, sizes)
    for one, other in itertools.combinations(range(len(parents)), 2):
        room = np.abs(centres[one] - centres[other]) - (sizes[one] + sizes[other]) / 2
        assert room.max() > -1e-9
    for child, own in enumerate(parents):
        assert all(centres[parent, 1] < centres[child, 1] for parent in own)


def test_an_arc_that_skips_a_link_of_a_long_chain_passes_beside_it():
    names = [f"X{number}" for number in range(3000)]
    parents = {name: names[max(number - 2, 0) : number] for number, name in enumerate(names)}
    chain = random_network(parents, dict.fromkeys(names, 2))
    placed = layout(chain, dict.fromkeys(names, (120, 40)))
    for before, skipped, after in zip(names, names[1:], names[2:]):
        x, _ = placed.centres[skipped]
        assert all(abs(point[0] - x) > 60 for point in placed.arcs[before, after])
