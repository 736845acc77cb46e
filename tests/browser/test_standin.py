"""The browser's stand-in for torch, against real torch on the same data."""

import pytest

# Each runs under both. `a` and `b` are (4, 6), `v` is (6,), `c` is (2, 3, 4), `i` holds indices.
VIEWS = """
a.T; a.t(); c.mT; c.permute(2, 0, 1); c.transpose(0, -1); c.movedim(0, -1); a[0, 0].movedim(0, -1)
a[1]; a[-1, 2]; a[:, ::2]; a[1:3, None, 4:]; c[..., 1]; c[None, ..., 1:, :]; a[2:2]; a[:, 9:]
a.view(2, -1); a.T.reshape(-1); a.T.reshape(3, 2, 4); a[:, ::2].reshape(-1)
a[:, :3].reshape(2, 2, 3); c.flatten(1); a.unflatten(1, (2, 3)); a.unsqueeze(1); a[:1].squeeze()
c[:, :1].squeeze(1); v.expand(3, 6); a[:, :1].expand(-1, 5); v.expand(3, 6).reshape(-1)
a[0, 0].expand(4); a.narrow(1, 2, 3); a.split(4, 1); a.chunk(2, -1); a.unbind(1); a.select(1, -2)
a.view_as(c); a.T.contiguous(); a.T.clone(); a[:, ::2].T.clone(); a.T.to(torch.float64)
a.double().float()
"""
COPIES = """
a[i]; a[:, i]; a[i, i]; c[1, :, i]; a[a > 0]; a[[0, 2]]; a.index_select(1, i); a.gather(0, i[None])
torch.cat([a, b], 1); torch.stack([a, b], 2); a.repeat(2, 1); a.repeat_interleave(2, 0); a.flip(0)
a.roll(1, 1); a.tril(); a.triu(1); a.index_add(0, i, b[:3]); F.pad(a, (1, 2, 0, 1))
a.scatter_add(0, i[None], b[:1, :3]); a.sort(1); a.topk(2); a.max(1); a.min(0, keepdim=True)
a.masked_select(b > 0); torch.masked_select(v, a > 0)
"""
ARITHMETIC = """
a + b; a - v; 2 - a; a * 0.5; a / (b.abs() + 1); 3 / (a.abs() + 1); a**2; 2**a; -a; a.T + 1
a.abs().sqrt(); (a.abs() + 1).rsqrt(); (a.abs() + 1).log(); a.abs().log1p(); (a.abs() + 1).log2()
a.exp(); a.exp2(); a.expm1(); a.sin(); a.cos(); a.tanh(); a.sigmoid(); a.erf(); a.relu(); a.square()
(a.abs() + 1).reciprocal(); torch.maximum(a, b); torch.min(a, b); a.clamp(-0.5, 0.5); a.clamp(min=0)
torch.where(a > 0, a, 0.0); a.masked_fill(b < 0, 2); torch.add(a, b, alpha=2); a.lerp(b, 0.25)
a.addcmul(b, b, value=2); a * i[1]; a + v[0].double(); a + v.double(); (a * 2).mul_(b)
(a + 1).relu_(); a.sum(); a.sum(0); c.sum((0, 2), keepdim=True); a.mean(-1); a.var(1); a.std()
a.var(0, correction=0); a.amax(1); a.max(); a.norm(); a.logsumexp(1); a.softmax(0)
a.log_softmax(-1); a.cumsum(1); a @ b.T; a @ v; v @ a.T; v @ v; c @ a; torch.bmm(c, c.mT)
torch.mv(a, v); torch.outer(v, v); torch.addmm(v, a.T, b); torch.einsum("ij,kj->ik", a, b)
F.linear(a, b, v[:4]); F.embedding(i, a); F.gelu(a); F.gelu(a, approximate="tanh"); F.silu(a)
F.leaky_relu(a); F.softmax(a, dim=-1); F.layer_norm(a, (6,), v, b[0]); F.rms_norm(a, (6,), v, 1e-3)
F.rms_norm(a, (6,)); F.cross_entropy(a[:3], i)
F.conv1d(c, b.view(3, 1, 8)[..., :2], padding=1, groups=3); F.conv1d(c, c[..., :2], v[:2], 2)
F.conv2d(c[None], b.view(2, 2, 2, 3), v[:2], (1, 2), 1); F.max_pool2d(c[None], 3, 2, 1)
F.max_pool2d(a[None, None], (2, 3)); F.grid_sample(c[None], b.view(1, 4, 3, 2), align_corners=False)
F.grid_sample(c[None], b.view(1, 4, 3, 2), align_corners=True)
F.group_norm(a, 2, v, b[0]); F.group_norm(c, 3, eps=0.1)
F.cross_entropy(a[:3], i, ignore_index=3, reduction="none")
F.scaled_dot_product_attention(c, c * 2, c.flip(1), is_causal=True)
F.scaled_dot_product_attention(c[None], c[None, :1], c[None, 1:], enable_gqa=True, scale=0.5)
"""
WITHOUT_GRADIENTS = """
i + 1; i / 2; i // 2; -i % 3; i * 0.5; i << 2; i >> 1 & 1; ~i; i.int() + i[0]; i.int() + i
i.int().sum(); i.char() * 100; (a > 0).sum(); (a > 0) | (b > 0); a == b; a.round(); a.floor()
a.sign(); a.long(); a.argmax(); a.argmin(1); a.argsort(descending=True); (a > 0).all(1); a.any()
(a > 0).nonzero(); a.prod(0); i.bincount(minlength=6); F.one_hot(i, 5); (a / 0).nan_to_num()
(a / 0).isfinite(); a.half(); a.bfloat16(); a.half() + b.bfloat16(); a.float().view(torch.int32)
i.view(torch.int32); a.as_strided((2, 2), (7, 2), 1); a.tolist(); a[0, 0].item(); len(a); a.size(-1)
a.shape[:1].numel(); a.T.is_contiguous(); a[:1, :2].is_contiguous(); a.element_size()
a[1:, 1:].data_ptr() - a.data_ptr(); torch.zeros_like(a.T); torch.ones_like(a[:, ::2])
torch.zeros_like(v.expand(2, 6)); a.new_zeros(()); a.new_full((2,), 3); torch.full((2,), 3)
torch.tensor([1, 2.5]); torch.tensor([[True]]); torch.eye(2); torch.arange(5)
torch.arange(1, 2, 0.25); torch.arange(1, 9, step=4); torch.linspace(0, 1, 5)
torch.allclose(a, a + 1e-3, atol=0.1); torch.allclose(a, b); torch.equal(a, a.clone()); a.isclose(b)
torch.finfo(a.dtype).eps; torch.finfo(a.dtype).min; torch.iinfo(torch.int8).max; str(a.dtype)
a.clone().copy_(v); a.clone().fill_(2); a.clone().T.zero_()
torch.add(a, b, out=torch.empty_like(a)); assign(a, (0, slice(2)), 7); assign(a, i, b[:3])
assign(a, a > 0, 0); assign(a, (..., 1), b[:, 0]); torch.searchsorted(i.sort().values, i)
adamw(a.float(), b.float()); torch.testing.assert_close(a, a); a.get_device()
torch.is_autocast_enabled("cuda"); torch.is_autocast_enabled(); torch.compiler.is_compiling()
str(torch.get_autocast_dtype("cpu")); str(torch.get_autocast_dtype("cuda"))
"""
VIEW_STEPS = """
[..., ::2]; [1:]; [None]; .transpose(0, -1); .movedim(0, -1); .flatten(); .contiguous(); .clone()
.reshape(2, -1); .reshape(-1, 1, 3); .view(-1); .view(-1, 2); .squeeze(); [..., :1]
.unsqueeze(-1).expand(*[-1] * x.ndim, 2)
"""
ERRORS = """
a + a.T; a @ b; a @ v.double(); a.view(5, -1); a.T.view(-1); a[4]; a[0, 0, 0]; a[i + 9]; a[v]
a[::-1]; a.sum(2); a.stride(2); v.expand(3, 5); bool(a); a.item(); torch.zeros(-1); torch.zeros(2.5)
a & a; i.mean(); i.add_(0.5); torch.allclose(a, a.double()); torch.mm(a, v); a[:0].max(); a.copy_(c)
torch.testing.assert_close(a, b); a.requires_grad_().add_(1); a.sum().backward(); i.requires_grad_()
(a.requires_grad_() * 2).backward(); a.bfloat16().numpy(); a.strides; torch.emtpy; F.gleu
"""


def expressions(text):
    return [part.strip() for line in text.splitlines() for part in line.split(";") if part]


def libraries():
    import torch

    from triton_katas.browser import standin
    from triton_katas.browser.torch_facts import describe_torch

    standin.learn(describe_torch())
    return torch, standin.assemble()["torch"]


def scope(torch, dtype, requires_grad=False):
    import numpy as np

    def assign(tensor, index, value):
        (tensor := tensor.clone())[index] = value
        return tensor

    def adamw(param, grad):
        optimizer = torch.optim.AdamW([param := param.clone()], lr=0.1)
        for step in range(3):
            param.grad = grad + step
            optimizer.step()
        return param

    rng = np.random.default_rng(0)
    names = {
        name: torch.from_numpy(rng.normal(size=shape)).to(getattr(torch, dtype))
        for name, shape in {"a": (4, 6), "b": (4, 6), "v": (6,), "c": (2, 3, 4)}.items()
    }
    names = {name: tensor.requires_grad_(requires_grad) for name, tensor in names.items()}
    helpers = {"torch": torch, "F": torch.nn.functional, "assign": assign, "adamw": adamw}
    return names | helpers | {"i": torch.tensor([3, 0, 3])}


def difference(real, ours, tolerance, strides=True):
    """Return how two results differ, or nothing."""
    import numpy as np

    if isinstance(real, tuple):
        pairs = zip(real, ours, strict=True)
        return "".join(difference(*pair, tolerance, strides) for pair in pairs)
    if not hasattr(real, "data_ptr"):
        return "" if real == ours else f"{real} != {ours}"

    def facts(tensor):
        steps = [step for step, n in zip(tensor.stride(), tensor.shape, strict=True) if n > 1]
        return str(tensor.dtype), tuple(tensor.shape), steps if strides and tensor.numel() else None

    if facts(real) != facts(ours):
        return f"{facts(real)} != {facts(ours)}"
    left, right = (np.array(tensor.tolist(), float) for tensor in (real, ours))
    same = np.allclose(left, right, tolerance, tolerance, equal_nan=True)
    return "" if same else f"{left} != {right}"


def each(text, compare):
    found = {}
    for expression in expressions(text):
        try:
            found[expression] = compare(expression)
        except BaseException as error:
            found[expression] = repr(error)[:300]
    return {expression: fault for expression, fault in found.items() if fault}


def differing_values(text, dtype, tolerance):
    both = libraries()
    return each(text, lambda e: difference(*(eval(e, scope(t, dtype)) for t in both), tolerance))


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float32", 2e-6), ("float16", 2e-3), ("bfloat16", 2e-2)]
)
def test_values_dtypes_and_strides(in_child, dtype, tolerance):
    assert (
        in_child(differing_values, VIEWS + COPIES, dtype, 0 if dtype == "float32" else tolerance)
        == {}
    )
    assert in_child(differing_values, ARITHMETIC + WITHOUT_GRADIENTS, dtype, tolerance) == {}


def differing_gradients():
    both = libraries()

    def gradients(torch, expression):
        names = scope(torch, "float64", requires_grad=True)
        out = eval(expression, names)
        out = out[0] if isinstance(out, tuple) else out
        weights = torch.arange(1, out.numel() + 1).reshape(out.shape).to(out.dtype)
        return torch.autograd.grad(out, [names[n] for n in "abvc"], weights, allow_unused=True)

    text = VIEWS + COPIES + ARITHMETIC
    return each(text, lambda e: difference(*(gradients(t, e) for t in both), 1e-9, strides=False))


def test_gradients(in_child):
    assert in_child(differing_gradients) == {}


def differing_errors():
    both = libraries()

    def kind(torch, expression):
        try:
            eval(expression, scope(torch, "float32"))
        except Exception as error:
            return type(error)

    def compare(expression):
        real, ours = (kind(torch, expression) for torch in both)
        related = real and ours and (issubclass(real, ours) or issubclass(ours, real))
        return "" if related else f"{real} != {ours}"

    return each(ERRORS, compare)


def test_the_usual_slips_raise_what_torch_raises(in_child):
    assert in_child(differing_errors) == {}


def differing_custom_function():
    def outcome(torch):
        seen = []

        class Pair(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x, scale, w):
                ctx.save_for_backward(x, w)
                seen.append((ctx.needs_input_grad, torch.is_grad_enabled()))
                return x * w * scale, x + 1

            @staticmethod
            def backward(ctx, first, second):
                x, w = ctx.saved_tensors
                seen.append((first.stride(), second.sum().item()))
                return (first * w).double() + second, None, first * x

        names = scope(torch, "float32", requires_grad=True)
        a, v = names["a"], names["v"]
        Pair.apply(a, 1.0, v)[0].sum().backward()  # whose gradient has strides of 0
        Pair.apply(a, 1.0, v.detach())[0].view(4, 6).backward(names["b"].detach().T.contiguous().T)
        with torch.no_grad():
            seen.append(Pair.apply(a, 1.0, v)[0].requires_grad)
        return a.grad, v.grad, seen

    return difference(*map(outcome, libraries()), 1e-6)


def test_a_custom_function_sees_what_it_would_in_torch(in_child):
    assert in_child(differing_custom_function) == ""


def differing_random_views():
    import random

    both, rng, faults = libraries(), random.Random(0), []
    steps = expressions(VIEW_STEPS)
    for _ in range(300):
        chain, tensors = rng.choices(steps, k=4), [scope(torch, "float32")["c"] for torch in both]
        for step in chain:
            for side, x in enumerate(tensors):
                try:
                    tensors[side] = eval(f"x{step}", {"x": x})
                except (RuntimeError, IndexError, TypeError):
                    tensors[side] = None
            if tensors[0] is None or tensors[1] is None:
                faults += [chain] if tensors[0] is not tensors[1] else []
                break
            if fault := difference(*tensors, 0):
                faults.append((chain, fault))
                break
    return faults


def test_chains_of_views_get_the_same_strides_or_the_same_refusal(in_child):
    assert in_child(differing_random_views) == []


def rounding_differences():
    import numpy as np

    real, ours = libraries()
    bits = np.random.default_rng(0).integers(0, 2**32, 50_000).astype(np.uint32)
    values = np.concatenate([bits, bits & 0xFFFF8000, bits & 0xFFFFF000]).view(np.float32)  # ties
    return [
        name
        for name in ("bfloat16", "half")
        if not np.array_equal(
            *(getattr(t.from_numpy(values), name)().float().numpy() for t in (real, ours)),
            equal_nan=True,
        )
    ]


def test_rounding_to_16_bits_is_exactly_the_same(in_child):
    assert in_child(rounding_differences) == []


FLOAT8 = """
q; q.float(); q.bfloat16(); q.view(torch.uint8); q.T.contiguous(); q[i]; q[1:, ::2]; q.tolist()
q.repeat_interleave(2, 1); torch.cat([q, q]); torch.zeros_like(q); q.new_full((2,), 0.3)
q.clone().copy_(b); q.clone().fill_(float("nan")); q.element_size(); q.is_floating_point()
torch.finfo(q.dtype).max; torch.finfo(q.dtype).eps; torch.finfo(q.dtype).tiny
torch.arange(256).byte().view(q.dtype).float(); (torch.arange(-4096, 4097) / 2**13).to(q.dtype)
(torch.arange(-3712, 3713) / 8).to(q.dtype)
"""


def with_float8(torch, expression):
    names = scope(torch, "float32")
    return eval(expression, names | {"q": names["a"].to(torch.float8_e4m3fn)})


def differing_float8():
    both = libraries()
    return each(FLOAT8, lambda e: difference(*(with_float8(torch, e) for torch in both), 0))


def test_float8_is_rounded_and_moved_exactly_as_in_torch(in_child):
    assert in_child(differing_float8) == {}


def float8_faults(text):
    _, ours = libraries()
    return each(text, lambda expression: with_float8(ours, expression) is None)


def test_float8_is_never_computed_with(in_child):
    gaps = "q + q; q * 2; a * q; q.max(); torch.allclose(q, q); torch.randn(2, dtype=q.dtype)"
    found = in_child(float8_faults, f"{gaps}; torch.cat([q, a]); q.numpy()")
    assert all("of an 8-bit float" in found[expression] for expression in expressions(gaps))
    assert found["torch.cat([q, a])"].startswith("RuntimeError")
    assert found["q.numpy()"].startswith("TypeError")
