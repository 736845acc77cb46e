"""A small stand-in for torch, on NumPy, for a browser.

It has what launchers and `run()` commonly use: tensors with real memory and torch's strides,
bfloat16, and autograd. It raises torch's error for the usual slips. For anything else it raises
`interpreter.Unavailable`, so that its gaps never count against a file.
"""

from triton_katas.browser.standin import (  # noqa: F401 - each provides its part of the API
    creation,
    custom,
    functional,
    indexing,
    operators,
    optim,
    pointwise,
    products,
    reductions,
    testing,
    views,
)
from triton_katas.browser.standin.modules import assemble, install
from triton_katas.browser.standin.settings import reset

__all__ = ["assemble", "install", "reset"]
