"""The check that comes before timing, on the CPU and with launchers made of torch calls."""

import numpy as np
import pytest

from triton_katas.spec import Bench, Peer, Tensor, Workload, integers, normal, planted

X = {"x": Tensor((300, 70))}


def check(launchers, eager, args=X, mutates=(), peers=(), bench=None, **options):
    from triton_katas.bench.contestants import Contestant, from_peer
    from triton_katas.bench.heat import Heat

    workload = Workload("small", args, 1, **options)
    plan = Bench([workload], [Peer("eager", eager), *peers], **(bench or {}))
    ours = [Contestant(name, "ours", call) for name, call in launchers.items()]
    heat = Heat(plan, workload, [*ours, *map(from_peer, plan.peers)], mutates, 7, "cpu")
    return {entry.name: f"{entry.status} {entry.detail}".strip() for entry in heat.check()}


def spoiled(value):
    def call(x):
        out = 2 * x
        out[-1, -1] = value
        return out

    return call


def plain_outputs(dtype):
    launchers = {
        "right": lambda x: x + x,
        "NaN": spoiled(np.nan),
        "infinity": spoiled(np.inf),
        "one element": spoiled(9.0),
        "slightly off": lambda x: 2.08 * x,
        "shape": lambda x: (2 * x).t(),
        "nothing": lambda x: None,
        "raises": lambda x: 1 / 0,
    }
    return check(launchers, lambda x: 2 * x, {"x": Tensor((300, 70), dtype)})


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_only_right_outputs_are_timed(in_child, dtype):
    found = in_child(plain_outputs, dtype)
    assert [name for name, status in found.items() if status == "timed"] == ["right", "eager"]
    assert "NaN" in found["NaN"]
    assert "(70, 300), not (300, 70)" in found["shape"]
    assert found["raises"] == "failed ZeroDivisionError: division by zero"


def tf32_product():
    import torch

    def tf32(a, b):
        a, b = ((t.view(torch.int32) & -8192).view(torch.float32) for t in (a, b))
        return a @ b

    launchers = {"tf32": tf32, "reordered": lambda a, b: a.flip(1) @ b.flip(0)}
    args = {"a": Tensor((64, 512)), "b": Tensor((512, 64), layout="transposed")}
    return check(launchers, lambda a, b: a @ b, args)


def test_tf32_is_not_timed_as_float32(in_child):
    found = in_child(tf32_product)
    assert found["tf32"].startswith("wrong its relative error")
    assert found["reordered"] == "timed"


def nan_everywhere():
    return check({"ours": spoiled(np.nan)}, spoiled(np.nan))


def test_nan_does_not_pass_even_where_the_reference_has_it(in_child):
    assert in_child(nan_everywhere)["ours"].startswith("wrong")


def tuples_and_integers():
    launchers = {
        "right": lambda x: (x.amax(1), x.argmax(1).int()),
        "index": lambda x: (x.amax(1), x.argmin(1)),
        "one of two": lambda x: x.amax(1),
    }
    return check(launchers, lambda x: tuple(x.max(1)))


def test_every_output_is_compared_and_integers_exactly(in_child):
    found = in_child(tuples_and_integers)
    assert found["right"] == "timed"
    assert "wrong integer" in found["index"]
    assert "1 tensors where 2" in found["one of two"]


def in_place():
    launchers = {"right": lambda x: x.add_(x), "out of place": lambda x: 2 * x}
    return check(launchers, lambda x: x.mul_(2), mutates=("x",))


def test_an_update_in_place_is_judged_by_its_own_copy(in_child):
    found = in_child(in_place)
    assert (found["right"], found["eager"]) == ("timed", "timed")
    assert found["out of place"].startswith("wrong")


def backward(both_passes):
    launchers = {"right": lambda x: x.square(), "half": lambda x: x * x.detach()}
    args = {"x": Tensor((9, 5), requires_grad=True)}
    return check(launchers, lambda x: x * x, args, grad=Tensor((9, 5)), both_passes=both_passes)


@pytest.mark.parametrize("both_passes", [False, True])
def test_a_backward_workload_compares_gradients(in_child, both_passes):
    found = in_child(backward, both_passes)
    assert found["right"] == "timed"
    assert found["half"].startswith("wrong")


def random_outputs():
    import torch

    def verify(outputs, x):
        return None if 0.45 < (outputs[0] == 0).float().mean() < 0.55 else "it drops too few"

    launchers = {"right": lambda x: torch.dropout(x, 0.5, True), "none": lambda x: x.clone()}
    return check(launchers, lambda x: x * np.nan, bench={"verify": verify})


def test_a_spec_may_judge_random_outputs_itself(in_child):
    assert in_child(random_outputs) == {
        "right": "timed",
        "none": "wrong it drops too few",
        "eager": "wrong its output holds NaN",
    }


def unusual_peers():
    peers = [
        Peer("optional", lambda x: 2 * x, needs="no_such_library.ops"),
        Peer("prepared", lambda half: 4 * half, setup=lambda x: {"half": x / 2}),
        Peer("vandal", lambda x: x.mul_(2)),
        Peer("after the vandal", lambda x: 2 * x),
    ]
    bench = {"reference": lambda x: 2 * x}
    setup = lambda y: {"x": y + 1}  # noqa: E731
    return check({}, lambda x: {}[x.ndim], {"y": X["x"]}, peers=peers, bench=bench, setup=setup)


def test_no_peer_is_dropped_silently(in_child):
    assert in_child(unusual_peers) == {
        "eager": "failed KeyError: 2",
        "optional": "absent it needs the module no_such_library.ops",
        "prepared": "timed",
        "vandal": "timed",
        "after the vandal": "timed",
    }


def broken_reference():
    return check({"ours": lambda x: x}, lambda x: x.no_such_method())


def test_nothing_is_timed_unchecked(in_child):
    assert "could not be checked" in in_child(broken_reference)["ours"]


def drawn():
    from triton_katas.bench import data

    fills = {
        "normal": normal(3.0, 10.0),
        "integers": integers(-2, 3),
        "planted": planted(normal(), (0, -np.inf)),
        "numpy only": lambda rng, shape: rng.permutation(shape[0]),
    }
    return {
        name: [data.make(Tensor((5000,), fill=fill), seed, "cpu").numpy() for seed in (1, 1, 2)]
        for name, fill in fills.items()
    }


def test_data_follows_its_fill_and_its_seed(in_child):
    found = in_child(drawn)
    for first, again, other in found.values():
        assert np.array_equal(first, again)
        assert not np.array_equal(first, other)
    assert (found["normal"][0].mean(), found["normal"][0].std()) == pytest.approx((10, 3), 0.05)
    assert set(found["integers"][0]) == {-2, -1, 0, 1, 2}
    assert found["planted"][0][0] == -np.inf
    assert sorted(found["numpy only"][0]) == list(range(5000))


def updated_lists():
    def scaling(part):
        return lambda xs: [x.mul_(0.3) for x in xs[part]]

    launchers = {"right": scaling(slice(None)), "all but the last": scaling(slice(-1))}
    args = {"xs": [Tensor((30, 7), "bfloat16"), Tensor((5,), "bfloat16")]}
    return check(launchers, scaling(slice(None)), args, mutates=("xs",))


def test_every_tensor_of_a_list_that_is_updated_is_checked(in_child):
    found = in_child(updated_lists)
    assert [name for name, status in found.items() if status == "timed"] == ["right", "eager"]
    assert found["all but the last"].startswith("wrong")
