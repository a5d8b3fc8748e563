"""The README's bar chart, which reads well on a light page and on a dark one."""

from html import escape
from typing import Any

from bench.report import duration

_HEADLINES = ("parquet-zstd", "events-parquet", "events-csv", "events-partitioned")
_PANEL, _LABEL, _BAR, _ROW = 420, 130, 215, 22
_TEXT, _OURS, _THEIRS = "#768390", "#1f8ad1", "#a5adb6"
_NAMES = {"lakeweir-iceberg": "lakeweir, Iceberg", "lakeweir-delta": "lakeweir, Delta", "duckdb": "DuckDB"}


def draw(results: dict[str, Any]) -> str:
    """Draws the headline workloads, or all if there are none, as panels in two columns."""
    measured = results["workloads"]
    workloads = [measured[name] for name in _HEADLINES if name in measured] or list(measured.values())
    bars = [_compared(workload["results"]) for workload in workloads]
    panel_height = (max(map(len, bars)) + 2) * _ROW
    width, height = _PANEL * 2, panel_height * ((len(bars) + 1) // 2) + _ROW
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" fill="{_TEXT}">'
    ]
    for index, (workload, rows) in enumerate(zip(workloads, bars, strict=True)):
        parts.append(f'<g transform="translate({index % 2 * _PANEL} {index // 2 * panel_height})">')
        parts += [*_panel(workload["title"], rows), "</g>"]
    caption = f"Median time of the whole process on {results['cores']} cores. Shorter is better."
    return "\n".join([*parts, f'<text y="{height - 8}" font-size="12">{caption}</text>', "</svg>", ""])


def _compared(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Leaves out the floor, and variants of an engine that also ran plainly."""
    plain = [row for row in rows if row["name"] == row["engine"] != "floor"]
    return plain or rows


def _panel(title: str, rows: list[dict[str, Any]]) -> list[str]:
    parts = [f'<text y="16" font-weight="bold">{escape(title)}</text>']
    for index, row in enumerate(sorted(rows, key=lambda row: row["seconds"])):
        top, length = (index + 1) * _ROW + 6, _BAR * row["seconds"] / max(other["seconds"] for other in rows)
        colour = _OURS if row["engine"].startswith("lakeweir") else _THEIRS
        name = escape(_NAMES.get(row["name"], row["name"]))
        parts += [
            f'<text x="{_LABEL - 8}" y="{top + 12}" text-anchor="end">{name}</text>',
            f'<rect x="{_LABEL}" y="{top}" width="{length:.1f}" height="16" rx="2" fill="{colour}"/>',
            f'<text x="{_LABEL + length + 6:.1f}" y="{top + 12}">{duration(row["seconds"])}</text>',
        ]
    return parts
