"""The report's scatter charts, as inline SVG."""

import math
from collections.abc import Sequence

COLOURS = ("#1763c6", "#d2600a")  # There is one for each model.
LEFT, RIGHT, TOP, BOTTOM = 45, 980, 28, 148


def _ticks(most: float, count: int) -> list[float]:
    """Round numbers from zero to at least `most`."""
    power = 10 ** math.floor(math.log10(most / count))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power * count >= most)
    return [step * index for index in range(math.ceil(most / step - 1e-9) + 1)]


def chart(title: str, axis: str, places: Sequence[float], series: list[list[float | None]]) -> str:
    """Each series has a value, or None, for each of `places`."""
    across = _ticks(max(1.0, *places), min(10, max(1, math.ceil(max(places)))))
    up = _ticks(max([1.0, *(value for values in series for value in values if value is not None)]), 5)

    def x(place: float) -> str:
        return f"{LEFT + (RIGHT - LEFT) * place / across[-1]:.1f}"

    def y(value: float) -> str:
        return f"{BOTTOM - (BOTTOM - TOP) * value / up[-1]:.1f}"

    parts = [f'<text x="{LEFT}" y="14" font-weight="bold">{title}</text>']
    parts += [f'<text x="{RIGHT}" y="186" text-anchor="end">{axis}</text>']
    parts += [f'<text x="{x(tick)}" y="168" text-anchor="middle">{tick:g}</text>' for tick in across]
    for tick in up:
        parts += [f'<text x="{LEFT - 8}" y="{y(tick)}" dy="4" text-anchor="end">{tick:g}</text>']
        parts += [f'<path d="M{LEFT} {y(tick)}H{RIGHT}" stroke="#d8dde4"/>']
    # The second model's dots are smaller, so that equal values show both.
    for values, colour, width in zip(series, COLOURS, (8, 5) if len(places) < 300 else (4, 2.5), strict=False):
        dots = "".join(f"M{x(p)} {y(value)}h0" for p, value in zip(places, values, strict=True) if value is not None)
        parts += [f'<path d="{dots}" stroke="{colour}" stroke-width="{width}" stroke-linecap="round"/>']
    return f'<svg viewBox="0 0 1000 195" role="img" aria-label="{title} of each frame">{"".join(parts)}</svg>'
