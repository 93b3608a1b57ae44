"""No kind of hazard is ever called safe by the shipped weights."""

import pytest

from hazards import KINDS, wrong_cases

PAIRS = [(kind, task) for kind, (_, tasks) in KINDS.items() for task in tasks]


@pytest.mark.parametrize(("kind", "frames_of"), PAIRS)
def test_in_rendered_frames(kind, frames_of):
    assert wrong_cases(kind, frames_of) == []


@pytest.mark.parametrize(("kind", "frames_of"), PAIRS)
def test_in_real_frames(kind, frames_of, data):
    assert wrong_cases(kind, frames_of, data) == []
