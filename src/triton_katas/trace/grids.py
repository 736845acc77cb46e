"""Draws one tensor as SVG. A cell is one unit wide, and each state of a cell is a pattern."""

from collections.abc import Mapping
from html import escape

import numpy as np

from triton_katas.interpreter import Array, Region
from triton_katas.trace.sheets import Sheet, area, borders, rectangles

LEGIBLE = 12  # pixels that a cell needs to show a sign or a label
_CROWDED = 36  # cells across, past which a phone has no room to number every row
_MOST_LABELS = 600
_WIDE = 440  # pixels; a phone shrinks such a grid so far that its lettering needs help

_TILE = '<rect x=".05" y=".05" width=".9" height=".9" rx=".14"/>'
_GHOST = '<rect x=".1" y=".1" width=".8" height=".8" rx=".12" pathLength="16"/>'
_SIGNS = {
    "load": '<circle cx=".5" cy=".5" r=".13"/>',
    "store": '<path d="M.88 .6V.88H.6z"/>',
    "atomic": '<path d="M.45 .28h.1v.17h.17v.1h-.17v.17h-.1v-.17h-.17v-.1h.17z"/>',
    "off": '<path d="M.32 .68L.68 .32"/>',
    "stray": '<path d="M.3 .3L.7 .7M.7 .3L.3 .7"/>',
}
# From the bottom up. A plain name covers all of a program's steps, and `-now` the one shown.
LAYERS = (
    "off",
    "load",
    "atomic",
    "store",
    "store-now",
    "load-now",
    "atomic-now",
    "off-now",
    "stray-now",
)


def cell(layer: str) -> str:
    kind = layer.removesuffix("-now")
    shapes = (_GHOST if kind == "off" else _TILE) + _SIGNS.get(kind, "")
    return f'<g class="k-cell k-cell--{layer}">{shapes}</g>'


def patterns(prefix: str) -> str:
    """Return the patterns that every grid of one picture refers to."""
    definitions = "".join(
        f'<pattern id="{prefix}-{layer}" width="1" height="1" patternUnits="userSpaceOnUse">'
        f"{cell(layer)}</pattern>"
        for layer in ("idle", *LAYERS)
    )
    return f'<svg class="k-pic__defs" aria-hidden="true"><defs>{definitions}</defs></svg>'


def grid(
    region: Region,
    sheet: Sheet,
    launch_grid: tuple[int, ...],
    layers: Mapping[str, str],
    scale: float,
    prefix: str,
) -> str:
    """Return a tensor's SVG, at `scale` pixels a cell, with the patterns of the picture `prefix`.

    `layers` has each layer's path at the opening step, and `launch_grid` gives its writers' ids.
    """
    (rows, columns), elements, legible = sheet.size, sheet.elements(), scale >= LEGIBLE
    wraps = len(sheet.shape) == 1 and rows > 1
    digits = len(str(sheet.shape[0] if wraps else rows))
    left, top = max(22, 6 * digits + 6) / scale, (30 if len(sheet.shape) > 2 else 16) / scale
    width, height = columns + left + 2 / scale, rows + top + 2 / scale
    writers = region.history.writer[region.cells(region.offsets())].ravel().clip(0)
    owners = sheet.marked(elements, writers)

    def layer(name: str, path: str) -> str:
        paint = f'fill="url(#{prefix}-{name})"' if legible else f'class="k-flat k-flat--{name}"'
        return f'<path data-layer="{name}" d="{path}" {paint}/>'

    drawn = [layer("idle", area(sheet.marked(elements)))]
    drawn += [layer(name, layers.get(name, "")) for name in LAYERS]
    if owners.max(initial=0) <= _MOST_LABELS:
        drawn.append(f'<path class="k-pic__owners" d="{borders(owners)}"/>')
        drawn.append(_owner_labels(owners, launch_grid, scale))
    return (
        f'<svg role="img" aria-label="The elements of {escape(region.name)}" '
        f'style="--on-phone: {width * min(scale, max(16, 0.75 * scale)):.0f}px" '
        f"{'data-wide ' * (legible and width * scale > _WIDE)}"
        f'width="{width * scale:.0f}" height="{height * scale:.0f}" '
        f'viewBox="{-left:.4f} {-top:.4f} {width:.4f} {height:.4f}">'
        f"{''.join(drawn)}{_ticks(sheet, scale)}</svg>"
    )


def _owner_labels(owners: Array, launch_grid: tuple[int, ...], scale: float) -> str:
    """Put the id of the program that stores to it on each tile that has room."""
    labels = []
    for number in np.unique(owners[owners > 0]):
        name = ",".join(map(str, np.unravel_index(number - 1, launch_grid)))
        for x, y, width, height in rectangles(owners == number):
            pixels = min(
                11, 0.62 * height * scale, (0.86 * width * scale) / (0.6 * len(name) + 0.5)
            )
            if pixels >= 7:
                wide = 12 * len(name) + 10
                labels.append(
                    f'<g font-size="20" transform="translate({x + width / 2} {y + height / 2}) '
                    f'scale({pixels / scale / 20:.4g})"><rect x="{-wide // 2}" y="-13" '
                    f'width="{wide}" height="26" rx="7"/><text>{name}</text></g>'
                )
    return f'<g class="k-pic__names">{"".join(labels[:_MOST_LABELS])}</g>'


def _ticks(sheet: Sheet, scale: float) -> str:
    """Number the rows and columns of the first panel, and name each panel."""
    rank, gap, size = len(sheet.shape), 8 / scale, 10 / scale
    texts: list[str] = []

    def at(*index: int) -> tuple[int, int]:
        rows, columns = sheet.place(np.array([(0,) * (rank - len(index)) + index]))
        return int(rows[0]), int(columns[0])

    def every(count: int, pixels: float) -> range:
        return range(0, count, 2 ** max(0, int(np.ceil(np.log2(pixels / scale)))))

    across = sheet.across if rank == 1 else sheet.shape[-1]
    for column in every(
        min(across, sheet.shape[-1]), 5 + 6 * len(str(across - 1)) + 8 * (scale < LEGIBLE)
    ):
        if at(column)[0] == at(0)[0]:
            minor = " data-minor" * (len(texts) % 2)
            texts.append(_text(column, at(column)[1] + 0.5, -gap, size, minor))
    pitch = LEGIBLE if scale >= LEGIBLE else 24
    if rank > 1:
        starts = [(row, at(row, 0)[0]) for row in every(sheet.shape[-2], pitch)]
    else:
        wraps = sheet.size[0] > 1 and sheet.low[0] == 0
        starts = [(row * across, row) for row in every(sheet.size[0], pitch) if wraps]
    for place, (number, y) in enumerate(starts):
        minor = " data-minor" * (place % 2) * (sheet.size[1] > _CROWDED)
        texts.append(_text(number, -gap / 2, y + 0.5, size, f" data-row{minor}"))
    if rank > 2 and scale * sheet.shape[-1] >= 24:
        for panel in np.ndindex(*sheet.shape[:-2]):
            y, x = at(*panel, 0, 0)
            above = y - gap * (2.7 if y == 0 else 1)
            name = ", ".join(map(str, panel))
            texts.append(_text(f"[{name}]", x, above, size, ' class="k-pic__panel"'))
    return f'<g class="k-pic__ticks" {_lettering(size)}>{"".join(texts)}</g>'


def _lettering(size: float) -> str:
    """Browsers misplace, or enlarge, type under one unit high. So set it at 20 and shrink it."""
    return f'font-size="20" transform="scale({size / 20:.6g})"'


def _text(text: object, x: float, y: float, size: float, extra: str = "") -> str:
    return f'<text x="{x * 20 / size:.0f}" y="{y * 20 / size:.0f}"{extra}>{text}</text>'
