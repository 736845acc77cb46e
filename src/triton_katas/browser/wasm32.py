"""Lets NumPy code that was written for 64-bit addresses run with 32."""

from typing import Any

import numpy as np


def install() -> None:
    """Make the functions that refuse int64 counts and indices here accept them."""
    if np.dtype(np.intp).itemsize == 8:
        return
    bincount, repeat = np.bincount, np.repeat
    vars(np).update(
        bincount=lambda x, *args, **options: bincount(_narrow(x), *args, **options),
        repeat=lambda a, repeats, axis=None: repeat(a, _narrow(repeats), axis),
    )


def _narrow(values: Any) -> Any:
    values = np.asarray(values)
    fits = values.dtype == np.int64 and (values.astype(np.intp) == values).all()
    return values.astype(np.intp) if fits else values
