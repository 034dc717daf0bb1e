"""Writes the benchmark's results as JSON, a table and a chart."""

import json
from math import log2
from pathlib import Path

from rows import ROWS, Samples, figures, percentile

BAR_HEIGHT, AXIS_X, PIXELS_A_DOUBLING, LONGEST_BAR = 24, 420, 50, 190


def spread(samples: Samples) -> dict[str, dict[str, float]]:
    return {
        series: {"p50": percentile(values, 0.5), "p99": percentile(values, 0.99), "n": len(values)}
        for series, values in samples.items()
    }


def table(samples: Samples, where: dict[str, str]) -> str:
    lines = ["| Row | Measured | Target | Met |", "|---|---|---|---|"]
    for row, value in zip(ROWS, figures(samples).values(), strict=True):
        if value is not None:
            margin = row.margin(value)
            met = "" if margin is None else "yes" if margin >= 1 else "no"
            lines.append(f"| `{row.key}` | {value:.4g} | {row.target} | {met} |")
    lines += ["", "| Series | p50 | p99 | Samples | Taken on |", "|---|---|---|---|---|"]
    for series, each in spread(samples).items():
        numbers = f"{each['p50']:.5g} | {each['p99']:.5g} | {each['n']}"
        lines.append(f"| `{series}` | {numbers} | {where[series]} |")
    return "\n".join(lines) + "\n"


def chart(samples: Samples, caption: str) -> str:
    """A bar for each row with a target: to the right by how far it beats that, on a log scale."""
    shapes, y = [], 2 * BAR_HEIGHT
    for row, value in zip(ROWS, figures(samples).values(), strict=True):
        if value is None or (margin := row.margin(value)) is None:
            continue
        length = max(-LONGEST_BAR, min(LONGEST_BAR, log2(margin) * PIXELS_A_DOUBLING))
        colour, label_x = ("#2b7a78", AXIS_X + length) if margin >= 1 else ("#c0504d", AXIS_X)
        shapes += [
            f'<text x="8" y="{y + 14}">{row.key}</text>',
            f'<rect x="{AXIS_X + min(length, 0):.0f}" y="{y}" width="{abs(length):.0f}"'
            f' height="18" fill="{colour}"/>',
            f'<text x="{label_x + 6:.0f}" y="{y + 14}">{value:.4g} ({row.target})</text>',
        ]
        y += BAR_HEIGHT
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{y + 8}"'
            ' font-family="sans-serif" font-size="13">',
            '<rect width="100%" height="100%" fill="white"/>',
            f'<text x="8" y="20">Right of the line beats the target. {caption}</text>',
            *shapes,
            f'<path d="M{AXIS_X} {2 * BAR_HEIGHT - 6}V{y}" stroke="black"/>',
            "</svg>\n",
        ]
    )


def write(directory: Path, samples: Samples, where: dict[str, str], host: dict[str, str]) -> None:
    series: dict[str, dict[str, object]] = {
        name: {**each, "on": where[name]} for name, each in spread(samples).items()
    }
    everything = {**figures(samples), "host": host, "series": series}
    caption = f"Taken on: {', '.join(sorted(set(where.values())))}."
    (directory / "bench.json").write_text(json.dumps(everything, indent=2) + "\n")
    (directory / "bench.md").write_text(table(samples, where))
    (directory / "bench.svg").write_text(chart(samples, caption))
