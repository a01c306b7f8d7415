"""What boxes of both forms share, and what must stay true of the stored one."""

import msgspec
import pytest

from pagemill.document import BoundingBox
from pagemill.document.geometry import Box
from pagemill.document.wording import is_notice


@pytest.mark.parametrize("form", [Box, BoundingBox])
def test_both_forms_measure_alike(form):
    box, across, far = form(0, 0, 4, 2), Box(3, 1, 5, 2), BoundingBox(7, 6, 8, 9)
    assert (box.holds(across), box.contains(across), box.contains(across, 1)) == (True, False, True)
    assert (box.shared_area(across), box.distance(across)) == (1, 0)
    assert (box.shared_area(far), box.distance(far), box.gap(far)) == (0, 5, 4)
    assert form.around([box, far]).rect == (0, 0, 8, 9)
    assert box.turned(1, 10, 20).rect == (18, 0, 20, 4)


def test_a_bounding_box_is_stored_as_four_numbers():
    box = msgspec.json.decode(b"[0, 0.25, 0.5, 1]", type=BoundingBox)
    assert (tuple(box), box._asdict()["y0"], box.width) == ((0, 0.25, 0.5, 1), 0.25, 0.5)
    assert msgspec.json.encode(box) == b"[0.0,0.25,0.5,1.0]"
    assert BoundingBox(*box.upright(90).rect).turned_back(90) == box


@pytest.mark.parametrize(
    ("text", "grades"), [("© 2020 Press", 3), ("Vol. 12", 2), ("www.a.org", 1), ("A volume", 0)]
)
def test_a_surer_notice_is_one_of_every_lower_grade(text, grades):
    found = [is_notice(text, grade) for grade in ("possible", "likely", "sure")]
    assert found == [at < grades for at in range(3)]
