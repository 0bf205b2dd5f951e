import pytest
import torch

from whygrad import exercises


def test_an_unknown_name_gets_the_closest_one():
    with pytest.raises(ValueError, match="Did you mean 'leaves-scaled'"):
        exercises.check("leaves-scale", None)


def test_swapped_arguments_say_what_to_pass():
    with pytest.raises(TypeError, match="name first"):
        exercises.check({"a": True}, "leaves-who-gets-grad")


def test_an_answer_that_raises_is_reported_and_stops_nothing(capsys):
    assert not exercises.check("leaves-scaled", lambda n: 1 / 0)
    assert "not yet: Running your answer raised ZeroDivisionError" in capsys.readouterr().out


def test_a_half_filled_prediction_names_the_gap():
    answer = {"a": True, "b": ..., "c": ..., "d": ..., "e": ...}
    assert "no prediction for `b`" in exercises.check("leaves-who-gets-grad", answer).message


def test_a_check_neither_depends_on_nor_changes_the_readers_state():
    def make_weight(n):
        return torch.randn(n, dtype=torch.float64, requires_grad=True) * 0.01

    before = torch.get_rng_state()
    with torch.no_grad():
        verdict = exercises.check("leaves-scaled", make_weight)
        assert not torch.is_grad_enabled()
    assert "result of an operation" in verdict.message
    assert torch.equal(torch.get_rng_state(), before)
