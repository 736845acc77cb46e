"""What the kernels over batches of images or signals share: their windows, and large cases."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from triton_katas.spec import Array, Big, Expect, ends


def windows(images: Array, size: tuple[int, int], step: int, padding: int, filler: float) -> Array:
    """Return the windows of (B, C, H, W) images, padded with `filler`, as (B, C, OH, OW, *size)."""
    edges = (padding, padding)
    padded = np.pad(images, ((0, 0), (0, 0), edges, edges), constant_values=filler)
    return sliding_window_view(padded, size, axis=(2, 3))[:, :, ::step, ::step]


def batch_ends(
    reference: Callable[..., Expect], whole: tuple[str, ...] = ()
) -> Callable[..., Iterator[tuple[slice, Expect]]]:
    """Return a `Case.slices` for the first, middle and last of a batch.

    The tensors named in `whole` have no batch axis.
    """

    def slices(input: Big, **rest: Any) -> Iterator[tuple[slice, Expect]]:
        for part in ends(input.shape[0], 1):
            tensors = {
                name: value[slice(None) if name in whole else part]
                for name, value in rest.items()
                if not isinstance(value, int)
            }
            yield part, reference(input[part], **(rest | tensors))

    return slices
