"""Results as Markdown tables, and the machine they were measured on."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bench.model import PEERS


def environment() -> dict[str, Any]:
    processors = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", processors.read_text()) if processors.exists() else None
    return {
        "version": 1,
        "system": f"{platform.system()} {platform.machine()}",
        "processor": model[1] if model else platform.processor(),
        "cores": os.cpu_count(),
        "memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "peers": {name: version(name) for name in PEERS},
    }


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def table(name: str, workload: dict[str, Any]) -> str:
    rows = [["Engine", "Median time", "Peak memory", "Output", "Ratio", "To", "Notes"]]
    for result in workload["results"]:
        compared = result["ratio"] is not None
        rows.append(
            [
                result["name"],
                duration(result["seconds"]),
                f"{result['peak_bytes'] / 2**20:.0f} MiB",
                f"{result['output_bytes'] / 2**20:.1f} MiB" if result["output_bytes"] else "",
                f"{result['ratio']:.2f}" if compared else "",
                result["against"] if compared else "",
                ", ".join(f"{key}: {value:g}" for key, value in result["notes"].items()),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
    return "\n".join([f"{workload['title']} ({name})", "", *lines, ""])
