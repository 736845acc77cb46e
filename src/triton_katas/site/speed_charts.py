"""Bar charts in plain HTML. Every figure is text, so a chart reads without its bars or colours."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

from triton_katas.bench import figures

_REACHES = (1.25, 1.5, 2, 4, 8, 16)


@dataclass(frozen=True)
class Bar:
    """One row of a chart."""

    label: str
    ratio: float | None  # a peer's time over ours, or `None` if that was not measured
    note: str = ""  # small print under the label
    link: str = ""
    outdated: bool = False  # measured on code that has changed since
    summary: bool = False  # a mean of the rows above it


def around_one(groups: Mapping[str, Sequence[Bar]], caption: str, most: float = math.inf) -> str:
    """Return bars that grow from 1× on a log scale, so that half looks as large as double.

    No win stretches the scale past `most`. A bar that leaves the scale ends in a point.
    """
    ratios = [bar.ratio for bars in groups.values() for bar in bars if bar.ratio]
    widest = max((max(min(ratio, most), 1 / ratio) for ratio in ratios), default=1)
    reach = next((step for step in _REACHES if step >= widest), _REACHES[-1])

    def span(ratio: float) -> tuple[float, float]:
        end = min(1, max(0, 0.5 + math.log(ratio, reach) / 2))
        return min(0.5, end), abs(end - 0.5)

    blocks = []
    for heading, bars in groups.items():
        rows = "".join(_row(bar, span(bar.ratio or 1), reach) for bar in bars)
        title = f'<p class="k-chart__group">{escape(heading)}</p>' if heading else ""
        blocks.append(f"{title}<ul>{rows}</ul>")
    ticks = {0.0: f"{1 / reach:.2g}×", 0.5: "1×", 1.0: f"{reach:g}×"}
    return _figure("".join(blocks), f"{caption} (log scale)", ticks, one=0.5)


def from_zero(bars: Sequence[Bar], caption: str, peer: str) -> str:
    """Return bars that grow from nothing, towards a line at 1× that is labelled `peer`."""
    reach = max([1.2, *(bar.ratio for bar in bars if bar.ratio)])
    rows = "".join(_row(bar, (0, (bar.ratio or 0) / reach)) for bar in bars)
    return _figure(f"<ul>{rows}</ul>", caption, {0.0: "0", 1 / reach: peer}, one=1 / reach)


def _figure(body: str, caption: str, ticks: Mapping[float, str], one: float) -> str:
    marks = "".join(f'<i style="--at:{at:.1%}">{escape(text)}</i>' for at, text in ticks.items())
    return (
        f'<figure class="k-chart" style="--one:{one:.1%}">'
        f"<figcaption>{escape(caption)}</figcaption>{body}"
        f'<div class="k-chart__axis" aria-hidden="true"><span>{marks}</span></div></figure>'
    )


def _row(bar: Bar, span: tuple[float, float], reach: float = math.inf) -> str:
    verdict = "not timed" if bar.ratio is None else figures.verdict(bar.ratio)
    label = (
        f'<a href="{escape(bar.link)}">{escape(bar.label)}</a>' if bar.link else escape(bar.label)
    )
    flags = {verdict.replace(" ", "-"): True, "outdated": bar.outdated, "summary": bar.summary}
    flags["beyond"] = not 1 / reach <= (bar.ratio or 1) <= reach
    meaning = figures.meaning(bar.ratio) if bar.ratio else verdict
    classes = " ".join(f"k-chart--{name}" for name, on in flags.items() if on)
    return (
        f'<li class="{classes}">'
        f'<span class="k-chart__label">{label} <small>{escape(bar.note)}</small></span> '
        f'<span class="k-chart__track" aria-hidden="true">'
        f'<i style="left:{span[0]:.1%};width:{span[1]:.1%}"></i></span> '
        f'<span class="k-chart__value"><b>{figures.ratio(bar.ratio)}</b> '
        f"<small>{'outdated' if bar.outdated else meaning}</small></span></li>"
    )
