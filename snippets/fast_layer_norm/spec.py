"""How `fast_layer_norm` is judged and timed."""

from typing import Any

from triton_katas.families.fast_norms import Norm
from triton_katas.spec import Mistake


def liger(
    input: Any, normalized_shape: Any, weight: Any, bias: Any, eps: float, residual: Any
) -> Any:
    from liger_kernel.ops.layer_norm import LigerLayerNormFunction

    h = input if residual is None else input + residual  # it has no fused add for this norm
    y = LigerLayerNormFunction.apply(h, weight, bias, eps)
    return y if residual is None else (y, h)


NORM = Norm(centred=True)
SPEC = NORM.spec()
CONTRACT = NORM.contract()
BENCH = NORM.bench(liger)

MISTAKES = [
    Mistake(
        "Centring the spare lanes",
        {"tl.where(i * BLOCK + tl.arange(0, BLOCK) < N, h[i] - mean, 0.0)": "h[i] - mean"},
        "wrong-values",
        "A lane that was loaded as 0 holds `-mean` after the subtraction. Widths that fill their "
        "pieces, as most models' do, hide it.",
    ),
    Mistake(
        "Adding up the variances of a row's parts",
        {"squares + count * gap * gap": "squares"},
        "wrong-values",
        "Each part measured its spread about its own mean. The spread of those means is missing.",
    ),
    Mistake(
        "Keeping only the last rows' share",
        {"(db[i] + dy[i],)": "(dy[i],)"},
        "wrong-gradient",
        "A small test gives each program one group of rows, and passes. A batch gives it many.",
    ),
]
