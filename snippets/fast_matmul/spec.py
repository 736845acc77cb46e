"""How `fast_matmul` is judged and timed."""

import functools
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np

from triton_katas.families import common, matmul, models, products, training
from triton_katas.families.products import with_arguments
from triton_katas.spec import (
    Array,
    Bench,
    Case,
    Contract,
    Expect,
    Mistake,
    Peer,
    Rules,
    Samples,
    Spec,
    Tensor,
    Usage,
    Workload,
    normal,
    planted,
    sum_slack,
    uniform,
)

POINTERS, SPLITS = ("fast_matmul_kernel",), ("sum_splits_kernel",)
DESCRIPTORS, PERSISTENT = ("descriptor_kernel",), ("persistent_kernel",)
REPACK = ("repack_kernel",)
PLANES = (*REPACK, "planes_kernel")
A_T, B_T = ("transposed", "contiguous"), ("contiguous", "transposed")
BOTH_T, SLICED = ("transposed", "transposed"), ("sliced", "sliced")

# Paths are chosen relative to the GPU's size, so small inputs reach them all on a small one.
SMALL: dict[str, Any] = {"sms": 4}
LARGE: dict[str, Any] = {"gpu_only": True, "launches_on": ("sm_90",)}


def gradients(
    grad: Array, a: Array, b: Array, bias: Array | None = None, relu: bool = False
) -> dict[str, Expect]:
    grad = grad * (matmul.product(a, b, bias).value > 0) if relu else grad
    return {
        "a": matmul.product(grad, b.T),
        "b": matmul.product(a.T, grad),
        "bias": Expect(grad.sum(0), sum_slack(np.abs(grad).sum(0), len(grad))),
    }


def fused(*args: Any, **options: Any) -> Case:
    return with_arguments(matmul.case(*args, bias=True, **options), relu=True)


def filled(case: Case, note: str, **fills: Any) -> Case:
    args = {name: replace(case.args[name], fill=fill) for name, fill in fills.items()}
    return replace(case, name=f"{case.name}, {note}", args={**case.args, **args})


def special(case: Case) -> Case:
    a = planted(normal(), ((1, 2), np.nan), ((3, 0), np.inf), ((4, 20), -np.inf))
    b = planted(normal(), ((0, 1), 0.0), ((0, 2), np.inf), ((20, 3), 1.0))
    return filled(case, "NaN and infinity", a=a, b=b)


def backward(case: Case) -> Case:
    args = {
        name: replace(value, requires_grad=True) if isinstance(value, Tensor) else value
        for name, value in case.args.items()
    }
    grad = Tensor((args["a"].shape[0], args["b"].shape[1]), args["a"].dtype)
    return replace(case, name=f"{case.name}, backward", args=args, grad=grad)


def compiled(launcher: Any, **args: Any) -> Any:
    import torch

    return torch.compile(launcher, fullgraph=True, dynamic=True)(**args)


def graphed(launcher: Any, a: Any, **rest: Any) -> Any:
    """Capture the call on other values, so that only a faithful replay gives the answer."""
    import torch

    static = torch.ones_like(a)
    launcher(static, **rest)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        c = launcher(static, **rest)
    static.copy_(a)
    graph.replay()
    return c


def without_gluon(launcher: Any, **args: Any) -> Any:
    """Take the path of the Triton versions whose Gluon we have not run."""
    with mock.patch.dict(launcher.__globals__, GLUON=False):
        return launcher(**args)


def through(call: Any, case: Case) -> Case:
    return replace(case, name=f"{case.name}, {call.__name__}", call=call, gpu_only=True)


def no_worse_than_torch(launcher: Any, a: Any, b: Any) -> Any:
    c, exact = launcher(a, b), a.double() @ b.double()
    ours, theirs = (float((result - exact).norm()) for result in (c, a @ b))
    if ours > theirs:
        raise AssertionError(f"the error against float64 is {ours:.3g}; torch's is {theirs:.3g}")
    return c


PLANES_CASE = fused(130, 135, 261, launches=PLANES, **SMALL)
PATHS = [
    fused(19, 35, 41, launches=POINTERS),
    fused(5, 7, 2100, launches=POINTERS + SPLITS),
    fused(130, 264, 136, "float16", launches=DESCRIPTORS, **SMALL),
    fused(250, 504, 72, "bfloat16", BOTH_T, launches=DESCRIPTORS + REPACK, **SMALL),
    fused(500, 509, 131, "bfloat16", SLICED, launches=PERSISTENT + REPACK, **SMALL),
    fused(500, 504, 520, "float16", B_T, launches=PERSISTENT, **SMALL),
    matmul.case(500, 504, 24, "float16", launches=PERSISTENT, **SMALL),  # one step a tile
    fused(14, 30, 16392, "float16", B_T, launches=DESCRIPTORS + SPLITS, **SMALL),
    fused(14, 30, 16400, "float16", B_T, launches=POINTERS + SPLITS, **SMALL),
    PLANES_CASE,
    special(fused(6, 7, 21)),
    special(PLANES_CASE),
    filled(PLANES_CASE, "tiny times large", a=normal(1e-37), b=normal(1e15), bias=normal(0)),
    backward(fused(9, 11, 13)),
    backward(matmul.case(9, 11, 13, "bfloat16")),
    backward(matmul.case(9, 11, 13, layouts=B_T, advisory=True)),
    # Nine large tiles for eight multiprocessors: the ninth is cut up for a second launch.
    matmul.case(380, 760, 1400, "float16", launches=PERSISTENT + DESCRIPTORS, sms=8),
]
LARGE_PATHS = [
    fused(2048, 2048, 520, "bfloat16", gpu_only=True),
    fused(4088, 2040, 520, "float16", BOTH_T, gpu_only=True),
    matmul.case(4090, 2040, 24, "bfloat16", launches=PERSISTENT + REPACK, **LARGE),
    special(fused(2175, 2049, 2053, "bfloat16", launches=REPACK, **LARGE)),
    matmul.case(16, 4096, 4096, "bfloat16", B_T, launches=POINTERS, **LARGE),
    fused(128, 128, 65536, "float16", launches=POINTERS + SPLITS, **LARGE),
    fused(128, 128, 65537, "float16", launches=DESCRIPTORS + SPLITS + REPACK, **LARGE),
    special(fused(1021, 1027, 515, "float32", BOTH_T, launches=PLANES, **LARGE)),
    fused(1021, 1027, 515, "float32", BOTH_T, launches=PLANES, **LARGE),
    backward(matmul.case(1024, 768, 512, "bfloat16", bias=True, gpu_only=True)),
    backward(matmul.case(1000, 768, 512, "bfloat16", B_T, advisory=True, gpu_only=True)),
    through(graphed, fused(1021, 1027, 515, "float32", BOTH_T)),
    through(graphed, fused(128, 128, 65536, "float16")),
    through(compiled, fused(2048, 2048, 520, "bfloat16")),
    through(compiled, backward(fused(9, 11, 13))),
]
PLAIN_TRITON = [
    fused(2048, 2048, 520, "bfloat16", launches=DESCRIPTORS, **LARGE),
    fused(4088, 2040, 520, "float16", BOTH_T, launches=PERSISTENT, **LARGE),
    special(
        fused(2175, 2049, 2053, "bfloat16", launches=PERSISTENT + DESCRIPTORS + REPACK, **LARGE)
    ),
]
# On an H100 these reach each kind of tile and each way of sharing in the Gluon kernel.
HOPPER = [
    fused(*shape, "bfloat16", B_T, gpu_only=True)
    for shape in [
        (40, 264, 6000),
        (3000, 2900, 264),
        (790, 4096, 1032),
        (501, 1544, 6152),
        (2401, 4616, 4104),
    ]
]
ACCURATE = through(no_worse_than_torch, matmul.case(2048, 2048, 2048))

SPEC = Spec(
    reference=matmul.product,
    tolerance=matmul.TOLERANCE,
    cases=products.in_order(
        *matmul.cases(),
        *PATHS,
        *common.refusals(matmul.operands(2, 3, 4, bias=True), "bias"),
        *LARGE_PATHS,
        *HOPPER,
        *(through(without_gluon, case) for case in PLAIN_TRITON),
        through(graphed, HOPPER[0]),
        ACCURATE,
        filled(ACCURATE, "positive", a=uniform(0, 1), b=uniform(0, 1)),
    ),
    trace=fused(7, 6, 10),
    trace_constants=matmul.TRACE_CONSTANTS,
    rules=Rules(
        dot="always",
        tf32=False,
        strides=True,
        host_waits=False,
        timing=False,
        unchecked=("Its speed, which `katas bench` measures on a GPU.",),
    ),
    gradients=gradients,
)

MISTAKES = [
    Mistake(
        "The epilogue applied to each split",
        {"dtype=torch.float32), (None, False)": "dtype=torch.float32), finish"},
        "wrong-values",
        "The bias is added once for each split, and ReLU clips partial sums. Every shape with "
        "enough tiles to fill the GPU still passes.",
    ),
    Mistake(
        "A ReLU that drops NaN",
        {"tl.maximum(acc, 0.0, propagate_nan=tl.PropagateNan.ALL)": "tl.maximum(acc, 0.0)"},
        "wrong-values",
        "`tl.maximum` returns the other argument when one is NaN. A diverged model then gives "
        "tidy zeros where torch would have shown the fault.",
    ),
    Mistake(
        "Trusting the planes with any number",
        {"tl.atomic_or(inexact_ptr, 1)": "pass"},
        "wrong-values",
        "The second plane of infinity is `inf - inf`, a NaN, and it spreads to every output in "
        "that row. Random test data never holds one.",
    ),
    Mistake(
        "The gradient skips the ReLU",
        {"grad = grad.masked_fill(c <= 0, 0.0)": "grad = grad.contiguous()"},
        "wrong-gradient",
        "A fused forward pass needs the backward pass of every part. No gradient may flow through "
        "an output that ReLU set to zero.",
    ),
]


def eager_fused(a: Any, b: Any, bias: Any, relu: bool) -> Any:
    return bias.addmm(a, b).relu()


def linear(input: Any, weight: Any, bias: Any) -> Any:
    import torch

    return torch.nn.functional.linear(input, weight, bias)


def layer(length: int) -> dict[str, Any]:
    shapes = {"input": (2, length, 64), "weight": (48, 64), "bias": (48,)}
    return training.tracked({name: Tensor(shape, "bfloat16") for name, shape in shapes.items()})


CONTRACT = Contract(
    usages=[
        Usage("a linear layer", "fast_linear", linear, layer, weights=("weight", "bias")),
        Usage(
            "with bias and ReLU",
            "fast_matmul",
            eager_fused,
            lambda length: training.tracked(fused(length, 35, 41).args),
            weights=("b", "bias"),
        ),
        Usage(
            "K in splits",
            "fast_matmul",
            products.PEERS[0].call,
            lambda length: matmul.operands(length, 16, 4096, "float16"),
        ),
    ],
    samples=[Samples("mm", "fast_matmul"), Samples("nn.functional.linear", "fast_linear")],
)


def cublaslt(a: Any, b: Any, bias: Any, relu: bool) -> Any:
    import torch

    return torch._addmm_activation(bias, a, b)


def timed_fused(shape: tuple[int, int, int], dtype: str) -> Workload:
    peers = [*common.torch_peers(eager_fused), Peer("cuBLASLt, fused", cublaslt)]
    timed = matmul.workload(
        *shape, dtype, bias=True, group="Large, with bias and ReLU", peers=peers
    )
    return replace(timed, name=f"{timed.name}, bias and ReLU", args={**timed.args, "relu": True})


@functools.cache
def compiled_product() -> Any:
    import torch

    return torch.compile(lambda a, b: a @ b, dynamic=False)


def timed_unaligned(*shape: int) -> Workload:
    """torch.compile leaves its output's rows padded, so it also races with the copy that we owe."""
    packed = Peer(
        "torch.compile, made contiguous", lambda a, b: compiled_product()(a, b).contiguous()
    )
    peers = [*products.PEERS, packed]
    return matmul.workload(*shape, "bfloat16", group="Unaligned rows", peers=peers)


def timed_linear(*shape: int) -> Workload:
    timed = matmul.workload(*shape, "bfloat16", group="B transposed, as in a linear layer")
    args = matmul.operands(*shape, "bfloat16", B_T)
    return replace(timed, name=f"{timed.name}, B transposed", args=args)


def timed_plainly(name: str, shape: tuple[int, ...], layouts: Any, group: str) -> Workload:
    """`torch.compile` makes the same cuBLAS call for these, so only eager races."""
    timed = matmul.workload(*shape, "bfloat16", group=group, peers=products.PEERS[:1])
    args = matmul.operands(*shape, "bfloat16", layouts)
    return replace(timed, name=f"{name}: {timed.name}".removeprefix(": "), args=args)


def layers(model: models.Model) -> list[tuple[str, int, int]]:
    """Return the name, the outputs and the inputs of each kind of linear layer."""
    queries, keys = model.heads * model.head_size, model.kv_heads * model.head_size
    return [
        (f"{model.name}, QKV", queries + 2 * keys, model.hidden),
        (f"{model.name}, output", model.hidden, queries),
        (f"{model.name}, up", model.mlp, model.hidden),
        (f"{model.name}, down", model.hidden, model.mlp),
    ]


ROWS = (1, 8, 29, 64, 100, 200, 333, 512, 800, 1111, 1500, 2048, 3001, 4096, 8192, 16384)


def timed_layers(index: int, model: models.Model) -> list[Workload]:
    """Return a model's share of the layers and of `ROWS`: every other one, dealt in turn."""
    chosen = [(M, layers(model)[(index // 2 + i) % 4]) for i, M in enumerate(ROWS[index % 2 :: 2])]
    return [timed_plainly(name, (M, N, K), B_T, model.group) for M, (name, N, K) in chosen]


def timed_backward(index: int, model: models.Model) -> list[Workload]:
    """Return the two backward products of two of a model's layers, at its training batch."""
    M, group, found = model.tokens, "The layers' backward products", []
    for name, N, K in layers(model)[index % 2 :: 2]:
        found += [
            timed_plainly(f"{name}, input's gradient", (M, K, N), ("contiguous",) * 2, group),
            timed_plainly(f"{name}, weight's gradient", (N, K, M), A_T, group),
        ]
    return found


DEEP = [
    (64, 64, 262144),
    (256, 256, 32768),
    (128, 1024, 32768),
    (512, 512, 65536),
    (768, 768, 16384),
]
BIG = [(4096,) * 3, (2048,) * 3, (8192,) * 3, (8192, 14336, 4096), (16384, 4096, 1024)]
HALVES = ("bfloat16", "float16")
TINY = matmul.workload(16, 256, 256, "bfloat16")

BENCH = Bench(
    workloads=[
        *(each for pair in enumerate(models.MODELS) for each in timed_layers(*pair)),
        *(each for pair in enumerate(models.MODELS) for each in timed_backward(*pair)),
        *(timed_plainly("", shape, A_T, "Small output, long K") for shape in DEEP),
        *(matmul.workload(*shape, dtype, group="Large") for dtype in HALVES for shape in BIG),
        *(timed_fused(shape, dtype) for dtype in HALVES for shape in BIG),
        *(
            matmul.workload(*shape, "bfloat16", group="Small, skinny or deep")
            for shape in [(1024, 1024, 1024), (16, 4096, 4096), (128, 128, 65536)]
        ),
        timed_unaligned(4095, 4097, 4093),
        timed_unaligned(4096, 50257, 768),
        timed_linear(4096, 4096, 4096),
        timed_linear(16, 4096, 4096),
        matmul.workload(4096, 4096, 4096, "float32", group="float32, TF32 off"),
        models.host_time(TINY.args, TINY.moved),
    ],
    peers=products.PEERS,
)
