"""What the problems on 8-bit floats share: the format, and scales that stand for groups."""

from typing import Any

import numpy as np

from triton_katas.spec import Array

E4M3 = "float8_e4m3fn"
LARGEST = 448.0


def groups(length: int, group_size: int) -> int:
    """Return how many groups cover an axis. The last may be short."""
    return -(-length // group_size)


def spread(scale: Array, group_size: int, length: int, axis: int) -> Array:
    """Return each group's scale once for each of its elements, on an axis of this `length`."""
    return np.take(scale, np.arange(length) // group_size, axis)


def scaled(q: Any, scale: Any) -> Any:
    """Return the floats that a torch matrix stands for. Each scale covers a whole block of it."""
    (M, K), (rows, columns) = q.shape, scale.shape
    blocks = q.float().reshape(rows, M // rows, columns, K // columns)
    return (blocks * scale[:, None, :, None]).reshape(M, K)
