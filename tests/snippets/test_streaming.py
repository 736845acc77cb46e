"""What the specs and the contract cannot show of `fast_glu`, `fast_rope` and `fast_adamw`."""

import copy
import itertools
import re

import pytest

from triton_katas import catalog, runner

from .repairs import repair_if_needed


def load(slug):
    """Return a drop-in's function and the device to use it on."""
    import torch
    import triton

    from triton_katas.contract.subject import imported

    repair_if_needed()
    torch.manual_seed(0)
    function = getattr(imported(catalog.find(slug).solution_path, slug), slug)
    return function, "cpu" if triton.knobs.runtime.interpret else "cuda"


def assert_same_passes(ours, theirs, inputs):
    import torch

    results = []
    for function in (ours, theirs):
        outputs = function(*inputs)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        loss = sum((x * x.detach().sin()).sum() for x in outputs)
        results.append([*outputs, *torch.autograd.grad(loss, inputs)])
    torch.testing.assert_close(*results, rtol=1e-11, atol=1e-11)  # so float64 throughout
    return results


def glu_takes_every_order_of_axes_and_broadcasts():
    import torch

    fast_glu, device = load("fast_glu")

    def new(*shape):
        return torch.randn(shape, device=device, dtype=torch.float64, requires_grad=True)

    def permuted(order):
        return new(*[(2, 3, 4)[order.index(axis)] for axis in range(3)]).permute(order)

    orders = list(itertools.permutations(range(3)))
    pairs = [
        (permuted(a), permuted(b)) for a, b in zip(orders * 2, orders + orders[::-1], strict=True)
    ]
    pairs += [new(2, 4, 6).chunk(2, dim) for dim in range(3)]
    pairs += [(new(3, 1), new(2, 1, 4)), (new(), new(5)), (new(5),) * 2]
    activations = {
        "silu": torch.nn.SiLU(),
        "gelu": torch.nn.GELU(),
        "gelu_tanh": torch.nn.GELU("tanh"),
    }
    for pair, (name, act) in zip(pairs, itertools.cycle(activations.items()), strict=False):
        assert_same_passes(
            lambda gate, up, name=name: fast_glu(gate, up, name),
            lambda gate, up, act=act: act(gate) * up,
            pair,
        )
    assert fast_glu(new(5).half(), new()).dtype == torch.float16


def rope_keeps_layouts_and_promotes_as_hugging_face():
    import torch
    from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

    fast_rope, device = load("fast_rope")

    def new(*shape):
        return torch.randn(shape, device=device, dtype=torch.float64, requires_grad=True)

    tables = (new(1, 5, 6), new(1, 5, 6))
    for q, k in (
        (new(2, 5, 3, 6).transpose(1, 2), new(2, 1, 5, 6)),
        (new(5, 2, 3, 6).permute(1, 2, 0, 3), new(2, 5, 2, 6).transpose(1, 2)),
        new(2, 5, 6, 6).transpose(1, 2).split([3, 2, 1], 1)[:2],
    ):
        ours, _ = assert_same_passes(fast_rope, apply_rotary_pos_emb, (q, k, *tables))
        layouts = [torch.empty_like(x).stride() for x in (q, k)]
        assert [x.stride() for x in ours[:4]] == 2 * layouts
    for narrow, table in itertools.product(
        (torch.bfloat16, torch.float16), (torch.float32, torch.float16)
    ):
        args = (q.to(narrow), k.float(), *(x.to(table) for x in tables))
        assert [x.dtype for x in fast_rope(*args)] == [x.dtype for x in apply_rotary_pos_emb(*args)]


def parameters(device):
    import torch

    torch.manual_seed(0)
    filters = torch.randn(2, 3, 2, 2, device=device).to(memory_format=torch.channels_last)
    return [torch.nn.Parameter(x) for x in (filters, torch.randn(5, device=device))]


def loss_of(params):
    return sum((param**3).sum() for param in params)


def train(optimizer, params, steps, step=None):
    for _ in range(steps):
        optimizer.zero_grad()
        loss_of(params).backward()
        (step or optimizer.step)()


def trained_by_torch(device, steps, **settings):
    import torch

    params = parameters(device)
    train(torch.optim.AdamW(params, lr=0.1, **settings), params, steps)
    return params


def checkpoints_pass_between_adamws():
    import torch

    fast_adamw, device = load("fast_adamw")
    expected = trained_by_torch(device, 3, amsgrad=True)
    for kind in ({"foreach": False}, {"foreach": True}, {"fused": True}):
        params, saved = parameters(device), None
        for make in (torch.optim.AdamW, fast_adamw, torch.optim.AdamW):
            optimizer = make(params, lr=0.1, amsgrad=True, **kind)
            if saved:
                optimizer.load_state_dict(saved)
            train(optimizer, params, 1)
            saved = copy.deepcopy(optimizer.state_dict())
        torch.testing.assert_close(params, expected)


def adamw_follows_groups_schedulers_and_closures():
    import torch

    fast_adamw, device = load("fast_adamw")
    results = []
    for make in (fast_adamw, torch.optim.AdamW):
        params = [torch.nn.Parameter(param.double()) for param in parameters(device)]
        groups = [{"params": params[:1]}, {"params": params[1:], "weight_decay": 0.5}]
        optimizer = make(groups, lr=torch.tensor(0.1, dtype=torch.float64))
        scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.3, total_steps=9)
        losses = []
        for used in (params[:1], params, params[1:]):  # so the two counts of steps differ

            def closure(optimizer=optimizer, used=used):
                optimizer.zero_grad()
                (loss := loss_of(used)).backward()
                return loss

            losses.append(optimizer.step(closure))
            scheduler.step()
        results.append([*params, *losses])
    torch.testing.assert_close(*results, rtol=1e-12, atol=1e-12)


def a_parameter_listed_twice_is_updated_once():
    import torch

    fast_adamw, device = load("fast_adamw")
    params = parameters(device)
    with pytest.warns(UserWarning, match="duplicate"):
        optimizer = fast_adamw([*params, params[0]], lr=0.1)
    train(optimizer, params, 1)
    torch.testing.assert_close(params, trained_by_torch(device, 1))


def a_scaler_skips_an_infinite_step():
    import torch

    fast_adamw, device = load("fast_adamw")
    params = parameters(device)
    optimizer, scaler = fast_adamw(params, lr=0.1), torch.amp.GradScaler(device)
    for factor, unscale in ((torch.inf, False), (1, False), (torch.inf, True), (1, True)):
        optimizer.zero_grad()
        scaler.scale(loss_of(params) * factor).backward()
        if unscale:
            scaler.unscale_(optimizer)
        scaler.step(optimizer)
        scaler.update()
    torch.testing.assert_close(params, trained_by_torch(device, 2))
    assert [state["step"] for state in optimizer.state.values()] == [2, 2]


def a_compiled_step_follows_a_schedule():
    import torch

    fast_adamw, device = load("fast_adamw")
    results = []
    for make in (fast_adamw, torch.optim.AdamW):
        params = parameters(device)
        rates = (0.1, torch.tensor(0.2, device=device))
        groups = [{"params": [x], "lr": lr} for x, lr in zip(params, rates, strict=True)]
        optimizer = make(groups, foreach=False)
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
        train(optimizer, params, 1)
        step = optimizer.step
        if make is fast_adamw:
            step = torch.compile(  # the class's method, as Dynamo cannot trace the scheduler's
                lambda o=optimizer: type(o).step(o), fullgraph=True, backend="aot_eager"
            )
        for stance in ("default", "default", "fail_on_recompile"):
            with torch.compiler.set_stance(stance):
                train(optimizer, params, 1, step)
            scheduler.step()
        results.append(params)
    torch.testing.assert_close(*results)


def adamw_is_seen_by_autograd_and_refuses_by_name():
    import torch

    fast_adamw, device = load("fast_adamw")
    params = parameters(device)
    stale = loss_of(params)
    train(fast_adamw(params), params, 1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()
    params[1].grad = params[1].grad.to_sparse()
    with pytest.raises(ValueError, match="sparse"):
        fast_adamw(params).step()
    with pytest.raises(ValueError, match="differentiable"):
        fast_adamw(params, differentiable=True)
    wave = torch.ones(3, dtype=torch.complex64, device=device)
    wave.grad = wave.clone()
    with pytest.raises(ValueError, match="complex64"):
        fast_adamw([wave]).step()


@pytest.mark.gpu_if_any
@pytest.mark.parametrize(
    "scenario",
    [
        glu_takes_every_order_of_axes_and_broadcasts,
        rope_keeps_layouts_and_promotes_as_hugging_face,
        checkpoints_pass_between_adamws,
        adamw_follows_groups_schedulers_and_closures,
        a_parameter_listed_twice_is_updated_once,
        a_scaler_skips_an_infinite_step,
        a_compiled_step_follows_a_schedule,
        adamw_is_seen_by_autograd_and_refuses_by_name,
    ],
)
def test_scenario(in_child, scenario):
    in_child(scenario, mode="gpu" if runner.gpu_available() else "interpreter")


def load_widths():
    """Return the kinds of load that each call compiles to, for an H100."""
    import torch

    from triton_katas.interpreter.launching.offline import compiling

    def new(*shape):
        return torch.empty(shape, device="cuda", dtype=torch.bfloat16)

    with compiling("sm_90", full=True) as reports:
        (glu, _), (rope, _), (adamw, _) = map(load, ("fast_glu", "fast_rope", "fast_adamw"))
        glu(*new(3, 48).chunk(2, -1))
        glu(new(3, 1365), new(3, 1365))
        rope(new(2, 5, 3, 96), new(2, 5, 1, 96), new(1, 5, 96), new(1, 5, 96), 2)
        param = new(3000)
        param.grad = new(3000)
        adamw([param]).step()
    return [re.findall(r"ld\.global\.(v2|v4|b16)", report.code["ptx"]) for report in reports]


def test_aligned_data_is_loaded_in_vectors(in_child):
    halves, odd, rope, _, adamw = in_child(load_widths, mode="compiler")
    assert (set(halves), set(rope)) == ({"v4"}, {"v2"})
    assert (odd.count("v4"), adamw.count("v4")) == (2, 4)  # their tails take narrow loads
