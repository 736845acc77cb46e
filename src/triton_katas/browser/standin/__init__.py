"""A small stand-in for torch, on NumPy, for a browser.

It has what launchers and `run()` commonly use: tensors with real memory and torch's strides,
bfloat16, fp8 and autograd. It refuses what torch refuses, first by torch's own signatures. For what
it lacks it raises `interpreter.Unavailable`, so that its gaps never count against a file.
"""

from triton_katas.browser.standin import (  # each provides its part of the API
    aggregates,
    contractions,
    creation,
    custom,
    elementwise,
    functional,
    images,
    indexing,
    operators,
    optim,
    testing,
    views,
)
from triton_katas.browser.standin.modes import reset
from triton_katas.browser.standin.modules import assemble, install
from triton_katas.browser.standin.registry import PROVIDED, learn
