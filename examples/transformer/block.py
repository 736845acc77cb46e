# run: anywhere
import torch
import torch.nn.functional as F
from adamw import adamw
from cross_entropy import cross_entropy
from fast_matmul import fast_matmul
from flash_attention_backward import flash_attention_backward
from rms_norm import rms_norm
from rope import rope
from swiglu import swiglu

B, L, VOCAB = 2, 19, 101  # sequences, tokens in each, classes
H, H_KV, D, HIDDEN = 4, 2, 16, 88  # query heads, key heads, head size, feed-forward width
WIDTH, EPS = H * D, 1e-5


def heads(qkv):
    """Split (B * L, (H + 2 H_KV) D) into views of q, k and v, each (B, heads, L, D)."""
    return qkv.view(B, L, -1, D).transpose(1, 2).split([H, H_KV, H_KV], dim=1)


def triton_loss(w, x, cos, sin, target):
    q, k, v = heads(fast_matmul(rms_norm(x, [WIDTH], w["norm1"], EPS), w["qkv"]))
    q, k = rope(q, cos, sin), rope(k, cos, sin)
    mixed = flash_attention_backward(q, k, v, is_causal=True, enable_gqa=True)
    update = fast_matmul(mixed.transpose(1, 2).reshape(B * L, WIDTH), w["out"])
    y, x = rms_norm(update, [WIDTH], w["norm2"], EPS, residual=x)
    update = fast_matmul(swiglu(*fast_matmul(y, w["gate_up"]).chunk(2, dim=1)), w["down"])
    y, x = rms_norm(update, [WIDTH], w["norm3"], EPS, residual=x)
    return cross_entropy(fast_matmul(y, w["head"]), target)


def torch_loss(w, x, cos, sin, target):
    def rotate(t):
        first, second = t.chunk(2, dim=-1)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)

    q, k, v = heads(F.rms_norm(x, [WIDTH], w["norm1"], EPS) @ w["qkv"])
    mixed = F.scaled_dot_product_attention(rotate(q), rotate(k), v, is_causal=True, enable_gqa=True)
    x = x + mixed.transpose(1, 2).reshape(B * L, WIDTH) @ w["out"]
    gate, up = (F.rms_norm(x, [WIDTH], w["norm2"], EPS) @ w["gate_up"]).chunk(2, dim=1)
    x = x + (F.silu(gate) * up) @ w["down"]
    return F.cross_entropy(F.rms_norm(x, [WIDTH], w["norm3"], EPS) @ w["head"], target)


torch.manual_seed(0)
shapes = {
    "qkv": (WIDTH, (H + 2 * H_KV) * D),
    "out": (WIDTH, WIDTH),
    "gate_up": (WIDTH, 2 * HIDDEN),
    "down": (HIDDEN, WIDTH),
    "head": (WIDTH, VOCAB),
}
start = {name: torch.randn(shape) * shape[0] ** -0.5 for name, shape in shapes.items()}
start |= {f"norm{i}": 1 + 0.1 * torch.randn(WIDTH) for i in (1, 2, 3)}
ours = {name: w.to("cuda", copy=True).requires_grad_() for name, w in start.items()}
theirs = {name: w.double().cuda().requires_grad_() for name, w in start.items()}

angles = torch.arange(L)[:, None] * 10000.0 ** (torch.arange(0, D, 2) / -D)
inputs = [t.cuda() for t in (torch.randn(B * L, WIDTH), angles.cos(), angles.sin())]
target = torch.randint(VOCAB, (B * L,)).cuda()
target[-5:] = -100  # the second sequence ends in padding

moments = {name: (torch.zeros_like(w), torch.zeros_like(w)) for name, w in ours.items()}
optimizer = torch.optim.AdamW(theirs.values(), lr=0.01)
for step in (1, 2, 3):
    loss = triton_loss(ours, *inputs, target)
    grads = dict(zip(ours, torch.autograd.grad(loss, list(ours.values())), strict=True))
    optimizer.zero_grad()
    expected = torch_loss(theirs, *(t.double() for t in inputs), target)
    expected.backward()

    print(f"step {step}: loss {loss.item():.6f} in Triton, {expected.item():.6f} in PyTorch")
    assert abs(loss.item() / expected.item() - 1) < 1e-5
    if step == 1:  # the only step at which both sides hold exactly the same weights
        for name, grad in grads.items():
            error = ((grad - theirs[name].grad).norm() / theirs[name].grad.norm()).item()
            print(f"  gradient of {name:8} relative error {error:.1e}")
            assert error < 1e-5

    optimizer.step()
    with torch.no_grad():
        for name, w in ours.items():
            adamw(w, grads[name], *moments[name], step, lr=0.01)
