"""How `fast_rms_norm` is judged and timed."""

from typing import Any

from triton_katas.families.fast_norms import Norm
from triton_katas.spec import Mistake


def liger(input: Any, normalized_shape: Any, weight: Any, eps: float, residual: Any) -> Any:
    from liger_kernel.ops.fused_add_rms_norm import LigerFusedAddRMSNormFunction
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction

    if residual is not None:
        return LigerFusedAddRMSNormFunction.apply(input, residual, weight, eps)
    # Not in place: by default it overwrites the incoming gradient, which the next call needs.
    return LigerRMSNormFunction.apply(input, weight, eps, 0.0, "llama", False)


NORM = Norm(centred=False)
SPEC = NORM.spec()
CONTRACT = NORM.contract()
BENCH = NORM.bench(liger)

MISTAKES = [
    Mistake(
        "Letting spare rows into the weight's gradient",
        {"tl.where(live, rstd, 0.0)": "rstd"},
        "wrong-gradient",
        "A spare row is loaded as zeros, which looks harmless. With `eps=0` its scale is infinite, "
        "and zero times that is NaN.",
    ),
    Mistake(
        "Summing only the last piece",
        {"products += g[i] * hat[i]": "products = g[i] * hat[i]"},
        "wrong-gradient",
        "A short row is a single piece, so small tests pass.",
    ),
    Mistake(
        "Scaling each part of a long row by itself",
        {"if sums_ptr is None:": "if True:"},
        "wrong-values",
        "A program that shares a row has summed only its own blocks. The scale needs them all.",
    ),
]
