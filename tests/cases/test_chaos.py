import pytest

from benchmarks import chaos

pytestmark = pytest.mark.slow


def test_one_blow_of_each_kind_changes_no_output(own_home, tmp_path):
    figures = chaos.play(own_home, tmp_path, seed=1, blows=5)
    assert chaos.is_sound(figures), (figures, (tmp_path / "shaken.log").read_text())
    assert len(figures["blows"]) == 5
