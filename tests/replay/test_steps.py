"""What a replay says is what torch did."""

import gc
import sys
import weakref

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

import whygrad

OPERATIONS = [torch.add, torch.mul, lambda a, b: a.sin(), lambda a, b: (a - b).tanh()]
RECIPES = st.lists(
    st.tuples(st.sampled_from(OPERATIONS), st.integers(0, 9), st.integers(0, 9)),
    min_size=1,
    max_size=6,
)


def nodes(figure):
    return [step.node for step in figure.steps if step.node]


def captions(figure):
    return "\n".join(step.caption for step in figure.steps)


def build(recipe):
    values = [torch.tensor([0.5, -1.5], requires_grad=True)]
    for operation, left, right in recipe:
        values.append(operation(values[left % len(values)], values[right % len(values)]))
    return values[0], values[-1].sum()


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(RECIPES)
def test_order_and_gradients_are_those_of_torch(recipe):
    x, loss = build(recipe)
    ran, waiting, seen = [], [loss.grad_fn], set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen and node.next_functions:
            seen.add(node)
            node.register_hook(lambda handed, _, n=node: ran.append((n.name(), handed)))
            waiting += [following for following, _ in node.next_functions]
    (wanted,) = torch.autograd.grad(loss, x)

    x, loss = build(recipe)
    with whygrad.replay() as figure:
        loss.backward()

    *inner, last = [step for step in figure.steps if step.node]
    assert [step.node for step in inner] == [name for name, _ in ran]
    for step, (_, handed) in zip(inner, ran, strict=True):
        assert_close(step.gradients, handed)
    assert last.node == "AccumulateGrad"
    assert_close(last.gradients[0], wanted)
    assert torch.equal(x.grad, wanted)


def test_paths_that_meet_are_added(programs):
    assert "2 + 6 = 8" in captions(programs.fan_out()) or "6 + 2 = 8" in captions(
        programs.fan_out()
    )


@pytest.mark.parametrize(
    ("name", "node", "message", "blamed"),
    [
        ("version_check", "SigmoidBackward0", "inplace operation", "y *= 2"),
        ("stale_graph", "PowBackward0", "inplace operation", "optimizer.step()"),
        ("second_backward", "PowBackward0", "a second time", "loss.backward()"),
        ("carried_state", "TanhBackward0", "a second time", "state.backward()"),
    ],
)
def test_a_broken_program_stops_at_the_node_that_fails(programs, name, node, message, blamed):
    figure = getattr(programs, name)()
    assert figure.steps[-1].node == node and message in str(figure.error)
    labelled = [line.split(":", 1) for line in str(figure).splitlines() if " here:" in line]
    assert blamed in [code.strip() for label, code in labelled if "needed" not in label]


def test_no_gradient_passes_a_detach(programs):
    figure = programs.detach()
    assert nodes(figure) == ["MulBackward0", "AccumulateGrad"]
    assert figure.steps[-1].gradients[0] == 9


@pytest.mark.parametrize("name", ["checkpointed", "reentrant"])
def test_a_checkpoint_is_seen_to_run_twice(programs, name):
    figure = getattr(programs, name)()
    assert [step.code for step in figure.steps].count("h = x.sin()") == 2
    x = torch.tensor(1.0)
    filled = [step for step in figure.steps if step.node == "AccumulateGrad"]
    assert_close(filled[-1].gradients[0], x.sin().exp() * x.cos())


def test_a_frozen_weight_gets_nothing(programs):
    figure = programs.adapter()
    filled = [float(s.gradients[0]) for s in figure.steps if s.node == "AccumulateGrad"]
    assert sorted(filled) == [0.0, 1.0, 3.0]  # a, b and x


def test_every_step_has_a_line_and_a_short_caption(programs):
    for program in programs.ALL:
        for step in program().steps:
            assert step.code and 0 < len(step.caption) < 200 and "\n" not in step.caption


def test_it_leaves_nothing_behind():
    tracer, state = sys.gettrace(), torch.get_rng_state()
    x = torch.ones(2, requires_grad=True)
    with whygrad.replay() as figure:
        y = x.exp()
        y.sum().backward(retain_graph=True)
    result = weakref.ref(y)
    del y
    gc.collect()
    assert result() is None and figure.steps
    assert sys.gettrace() is tracer and torch.equal(torch.get_rng_state(), state)


def test_a_program_that_is_too_big_is_refused_once_it_has_run():
    model = nn.Sequential(*(nn.Linear(2, 2) for _ in range(30)))
    with pytest.raises(ValueError, match="too big to replay.*whygrad.draw"), whygrad.replay():
        model(torch.ones(1, 2)).sum().backward()
    assert model[0].weight.grad is not None


def test_an_error_outside_backward_is_raised():
    with pytest.raises(RuntimeError, match="must match"), whygrad.replay():
        torch.ones(2) + torch.ones(3)


def test_misuse_is_explained(programs, tmp_path):
    with pytest.raises(TypeError, match="with whygrad.replay"):
        whygrad.replay("x = 1")
    with pytest.raises(ValueError, match="nothing to replay"), whygrad.replay():
        pass
    with pytest.raises(ValueError, match="ends in .html"):
        programs.fan_out().save(tmp_path / "figure.svg")


def test_a_global_is_not_taken_for_a_local_of_the_same_name(monkeypatch):
    monkeypatch.setitem(globals(), "hidden", torch.ones(1, requires_grad=True).cosh())

    def layer(x):
        doubled = x * 2
        hidden = doubled.sin()
        return hidden

    x = torch.ones(1, requires_grad=True)
    with whygrad.replay() as figure:
        layer(x).backward()
    assert "SinBackward0" in captions(figure) and "Cosh" not in captions(figure)
