"""Draws speed-up against size of change, as SVG. Both axes are logarithmic."""

import math

from benchmarks.race import Result

WIDTH, HEIGHT = 680, 360
LEFT, RIGHT, TOP, BOTTOM = 70, 640, 50, 300
SPEED_UPS = (0.5, 1, 2, 5, 10, 20, 50)
FRACTIONS = (0.00001, 0.0001, 0.001, 0.01, 0.1, 1)


def plot(results: list[Result]) -> str:
    points = sorted((result.fraction, result.speed_up) for result in results if result.fraction)
    title = f"The four-layer example against table models, with every default, at scale factor {results[0].scale:g}"
    parts = [
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        _text(WIDTH / 2, 24, title),
        _text(WIDTH / 2, HEIGHT - 14, "share of orders that changed"),
        *(_text(_x(fraction), BOTTOM + 20, f"{fraction * 100:g}%") for fraction in FRACTIONS),
    ]
    for speed_up in SPEED_UPS:
        colour = "#555" if speed_up == 1 else "#e2e2e2"
        parts.append(f'<path d="M{LEFT} {_y(speed_up):.0f}H{RIGHT}" stroke="{colour}"/>')
        parts.append(_text(LEFT - 34, _y(speed_up) + 4, f"{speed_up:g}×"))
    path = " ".join(f"{_x(fraction):.0f},{_y(speed_up):.0f}" for fraction, speed_up in points)
    parts.append(f'<polyline points="{path}" fill="none" stroke="#1f6feb" stroke-width="2"/>')
    for fraction, speed_up in points:
        parts.append(f'<circle cx="{_x(fraction):.0f}" cy="{_y(speed_up):.0f}" r="4" fill="#1f6feb"/>')
        parts.append(_text(_x(fraction) + 8, _y(speed_up) - 10, f"{speed_up:.2g}×"))
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif">'
    return "\n".join([head, *parts, "</svg>\n"])


def _x(fraction: float) -> float:
    return LEFT + (RIGHT - LEFT) * _along(fraction, FRACTIONS)


def _y(speed_up: float) -> float:
    return BOTTOM - (BOTTOM - TOP) * _along(speed_up, SPEED_UPS)


def _along(value: float, ticks: tuple[float, ...]) -> float:
    return math.log(value / ticks[0]) / math.log(ticks[-1] / ticks[0])


def _text(x: float, y: float, text: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" font-size="13" text-anchor="middle" fill="#222">{text}</text>'
