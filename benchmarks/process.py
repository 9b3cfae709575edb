"""What Linux says of another process, and how a set of times is spread."""

import os
import re
import statistics
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[0]) * 1024


def spread(seconds: list[float]) -> str:
    if len(seconds) < 2:
        return "(too few samples)"
    percentiles = statistics.quantiles(seconds, n=100, method="inclusive")
    return f"p50 {percentiles[49]:.2f} s, p99 {percentiles[98]:.2f} s, max {max(seconds):.2f} s"
