"""The vocabulary of `snippets/<slug>/spec.py`. It needs NumPy and nothing else.

A spec file defines three names: `SPEC`, a `Spec`; `MISTAKES`, a list of `Mistake`; and `BENCH`,
a `Bench`. A drop-in's adds `CONTRACT`, and an exercise's may add `BUGS` and `WASTES`, lists of
`Bug` and `Waste`, and `FASTER`, a `Faster`. It imports torch only inside the functions that
need it.
"""

from triton_katas.spec.bench import Bench, Peer, Workload
from triton_katas.spec.demands import Bare, Case, Rules, Spec
from triton_katas.spec.faster import Faster, Step
from triton_katas.spec.inputs import FLOATS, Big, Tensor, ends, integers, normal, planted, uniform
from triton_katas.spec.loading import Loaded, load
from triton_katas.spec.mistakes import Mistake
from triton_katas.spec.practice import Bug, Waste
from triton_katas.spec.tolerances import Array, Expect, sum_slack, unit_roundoff
from triton_katas.spec.usage import Contract, Samples, Usage

__all__ = [
    "FLOATS",
    "Array",
    "Bare",
    "Bench",
    "Big",
    "Bug",
    "Case",
    "Contract",
    "Expect",
    "Faster",
    "Loaded",
    "Mistake",
    "Peer",
    "Rules",
    "Samples",
    "Spec",
    "Step",
    "Tensor",
    "Usage",
    "Waste",
    "Workload",
    "ends",
    "integers",
    "load",
    "normal",
    "planted",
    "sum_slack",
    "uniform",
    "unit_roundoff",
]
