"""How `linear_cross_entropy` is judged and timed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from triton_katas.families.common import case, nbytes, refusals, torch_peers
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Expect,
    Mistake,
    Rules,
    Spec,
    Tensor,
    Workload,
    ends,
    integers,
    normal,
    planted,
    sum_slack,
    unit_roundoff,
)
from triton_katas.spec.inputs import Fill, Layout

U = unit_roundoff("float32")


def reference(input: Array, weight: Array, target: Array, ignore_index: int = -100) -> Expect:
    (V, H), logits = weight.shape, input @ weight.T
    blur = sum_slack(abs(input) @ abs(weight).T, H)
    logs = logits - logits.max(1, keepdims=True)
    logs -= np.log(np.exp(logs).sum(1, keepdims=True))
    one_hot, kept = target[:, None] == np.arange(V), target != ignore_index
    loss = np.where(one_hot.any(1), -logs.sum(1, where=one_hot), np.nan)
    slack = ((np.exp(logs) + one_hot) * (blur + 4 * U * abs(logs))).sum(1) + sum_slack(1.0, V)
    return Expect(np.where(kept, loss, 0.0), slack * kept, "float32")


def slices(input: Big, weight: Big, target: Big) -> Iterator[tuple[slice, Expect]]:
    for rows in ends(input.shape[0]):
        yield rows, reference(input[rows], weight[:], target[rows])


def arguments(
    sizes: tuple[int, int, int],
    dtype: str = "float32",
    layout: Layout = "contiguous",
    spread: float = 2.0,
    targets: Fill | None = None,
) -> dict[str, Any]:
    """Return a call of (M, H, V) with logits of this spread, and every third row ignored."""
    M, H, V = sizes
    targets = targets or planted(integers(0, V), (np.s_[1::3], -100))
    return {
        "input": Tensor((M, H), dtype, layout),
        "weight": Tensor((V, H), dtype, layout, normal(spread / H**0.5)),
        "target": Tensor((M,), "int64", layout, targets),
    }


GOOD = arguments((2, 8, 3))
OPPOSED = {
    "input": Tensor((3, 16), fill=normal(1, 4)),
    "weight": Tensor((7, 16), fill=normal(1, -4)),
}
STRAYS = planted(integers(0, 7), (0, 7), (2, -1), (3, 2**32))
TRACKED = replace(GOOD["weight"], requires_grad=True)

SPEC = Spec(
    reference=reference,
    tolerance=(
        r"A logit may miss by what a float32 sum needs, $(8 + \sqrt{H}) \cdot 2^{-24}$ of "
        r"$\sum_h |x_h w_h|$. That error is carried to the loss, along with those of the "
        "exponentials and their sum. Logits that pass through 16 bits miss this bound."
    ),
    cases=[
        case(arguments((1, 1, 2))),
        case(arguments((5, 8, 7))),
        case(arguments((5, 131, 7))),
        case(arguments((5, 8, 521))),
        case(arguments((133, 8, 7))),
        case(arguments((5, 8, 263), spread=300), "logits in the hundreds"),
        case(arguments((3, 16, 7)) | OPPOSED, "every logit under -100"),
        case(arguments((5, 8, 7), targets=planted(integers(0, 7), (1, 2))) | {"ignore_index": 2}),
        case(arguments((5, 8, 7), targets=STRAYS), "targets that are no class"),
        case(arguments((5, 8, 37), layout="sliced")),
        case(arguments((5, 70, 37), "float16", "transposed")),
        case(arguments((131, 70, 263), "bfloat16")),
        case(arguments((0, 8, 7)), advisory=True),
        case(
            arguments((3, 8, 7), "bfloat16") | {"weight": Tensor((7, 8), "bfloat16", "far")},
            advisory=True,
        ),
        *refusals(GOOD, "target"),
        *refusals(GOOD, "weight", ("dtype",)),
        case(GOOD | {"weight": TRACKED}, "needs a gradient", raises="gradient", advisory=True),
        case(arguments((257, 200, 4099)), gpu_only=True),
        case(arguments((131, 256, 50257), "bfloat16"), gpu_only=True),
        case(
            arguments((2**22 + 77, 528, 37), "bfloat16"),
            slices=slices,
            gpu_only=True,
            advisory=True,
        ),
    ],
    trace=case(arguments((6, 6, 10))),
    trace_constants={"BLOCK_M": 4, "BLOCK_V": 4, "BLOCK_H": 4},
    rules=Rules(dot="required", tf32=False, max_launches=1, uncopied=("input", "weight")),
)

MISTAKES = [
    Mistake(
        "Counting the spare lanes as classes",
        {'        logits = tl.where(offs_v[None, :] < V, logits, float("-inf"))\n': ""},
        "wrong-values",
        "The masked load gives them weights of 0, and so logits of 0, which take a share of the "
        "softmax. A vocabulary that fills its last tile hides it.",
    ),
    Mistake(
        "Keeping only the last tile's pick",
        {"picked += ": "picked = "},
        "wrong-values",
        "Every tile but the target's own gives 0, and overwrites what was found.",
    ),
    Mistake(
        "Rounding the logits as a linear layer would",
        {"< V, logits, float": "< V, logits.to(x_ptr.dtype.element_ty).to(tl.float32), float"},
        "wrong-values",
        "The rounding exists only so that logits can be stored, and these never are. In bfloat16 "
        "it moves a logit near 20 by up to 0.06. A test in float32 cannot see it.",
    ),
    Mistake(
        "Trusting the target",
        {'    loss = tl.where((target >= 0) & (target < V), loss, float("nan"))\n': ""},
        "wrong-values",
        "A target that is no class matches no column, so nothing is read out of bounds and nothing "
        "complains. A label of −1 gets a plausible loss, as if its logit were 0.",
    ),
]


def eager(input: Any, weight: Any, target: Any) -> Any:
    import torch

    logits = torch.nn.functional.linear(input, weight).float()
    return torch.nn.functional.cross_entropy(logits, target, reduction="none")


def workload(M: int, H: int, V: int) -> Workload:
    args = arguments((M, H, V), "bfloat16", targets=integers(0, V))
    return Workload(f"{M}×{H}×{V} bfloat16", args, nbytes(*args.values()) + 4 * M, 2 * M * H * V)


BENCH = Bench(
    workloads=[
        workload(16384, 768, 50304),
        workload(8192, 2048, 128256),
        workload(512, 2048, 128256),
    ],
    peers=torch_peers(eager),
)
