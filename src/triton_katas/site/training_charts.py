"""Draws a recorded training run: its speeds, its memory and its loss curves."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from triton_katas.errors import KatasError
from triton_katas.evidence.examples import recorded, scripts
from triton_katas.site import markup, speed_charts

_LINE = re.compile(r"^(.+): (\d+) tokens/s, ([\d.]+) GiB, losses((?: \S+){2,})$", re.MULTILINE)
_DASHES = ("none", "10 5", "5 5", "1 5")  # curves that agree must show through each other


@dataclass(frozen=True)
class Training:
    """One way of training the model, as its line of the script's output gives it."""

    name: str
    speed: int  # tokens a second
    memory: float  # GiB at the peak
    losses: tuple[float, ...]


def section(example: str) -> str:
    """Return the HTML for each current record of this example, or say that it has none."""
    (run,) = scripts.read(example)
    current, outdated = recorded.load(run)
    if not current:
        label = "GPU record outdated" if outdated else "No GPU record"
        return f"<p>{markup.badge(label, 'warn')} There are no figures for this code.</p>"
    return "\n".join(draw(parse(result.output), result.ran_on) for result in current)


def parse(output: str) -> list[Training]:
    """Return the runs that a script printed. The first is the reference, and the last is ours."""
    runs = [
        Training(name, int(speed), float(memory), tuple(map(float, losses.split())))
        for name, speed, memory, losses in _LINE.findall(output)
    ]
    if len(runs) < 2 or not all(math.isfinite(loss) for run in runs for loss in run.losses):
        raise KatasError(f"the record must hold two or more runs with finite losses:\n{output}")
    return runs


def draw(runs: Sequence[Training], gpu: str) -> str:
    """Return the table, the ratios of speed, and the curves."""
    first, ours = runs[0], runs[-1]
    heads = (gpu, "Tokens a second", "Peak GiB", "Last loss", f"Widest gap to {first.name}'s loss")
    rows = [
        (run.name, f"{run.speed:,}", f"{run.memory:.2f}", f"{run.losses[-1]:.3f}", _gap(run, first))
        for run in runs
    ]
    bars = [speed_charts.Bar(run.name, ours.speed / run.speed) for run in runs[:-1]]
    ratios = speed_charts.around_one({"": bars}, f"Speed of the {ours.name} against each")
    return markup.table(heads, rows) + ratios + _curves(runs)


def _gap(run: Training, first: Training) -> str:
    gaps = (abs(a - b) for a, b in zip(run.losses, first.losses, strict=True))
    return "" if run is first else f"{max(gaps):.3f}"


def _curves(runs: Sequence[Training]) -> str:
    steps, losses = len(runs[0].losses), [loss for run in runs for loss in run.losses]
    low, high = math.floor(min(losses)), math.floor(max(losses)) + 1

    def x(step: int) -> str:
        return f"{4 + 94 * step / (steps - 1):.2f}%"

    def y(loss: float) -> str:
        return f"{4 + 84 * (high - loss) / (high - low):.2f}%"

    # Percentages, where a viewBox would shrink the text with the page. Only a line takes them.
    axes = "".join(
        f'<line x1="4%" x2="98%" y1="{y(loss)}" y2="{y(loss)}"/>'
        f'<text x="0" y="{y(loss)}" dy="0.35em">{loss}</text>'
        for loss in range(low, high + 1, -(-(high - low) // 6))
    ) + "".join(
        f'<text x="{x(step)}" y="98%" text-anchor="middle">{step + 1}</text>'
        for step in range(0, steps, -(-steps // 16))
    )
    curves, keys = "", ""
    for place, run in enumerate(runs):
        pen = f'stroke="var(--k-cat-{len(runs) - place})" stroke-dasharray="{_DASHES[place % 4]}"'
        lines = "".join(
            f'<line x1="{x(step)}" y1="{y(a)}" x2="{x(step + 1)}" y2="{y(b)}"/>'
            for step, (a, b) in enumerate(zip(run.losses, run.losses[1:], strict=False))
        )
        curves += f"<g {pen}>{lines}</g>"
        sample = f'<svg aria-hidden="true"><line x2="100%" y1="50%" y2="50%" {pen}/></svg>'
        keys += f"<span>{sample} {escape(run.name)}</span> "
    ends = "; ".join(f"{r.name} goes from {r.losses[0]:.2f} to {r.losses[-1]:.2f}" for r in runs)
    return (
        '<figure class="k-chart k-curves"><figcaption>Loss at each step</figcaption>'
        f'<svg role="img" aria-label="{escape(ends)}"><g class="k-curves__axes">{axes}</g>{curves}'
        f"</svg><p>{keys}</p></figure>"
    )
