"""The picture of the engine's latency beside its peers'."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from bench.latency import UNCAPPED, Result

COLOURS = ["#b8bec7", "#6f7b8a", "#e4572e"]
BAR = 0.27


def draw(results: Sequence[Result], path: Path) -> None:
    thread_counts = sorted({result.threads for result in results})
    names = [*(peer.title for peer in UNCAPPED.peers), "Hotshape"]
    figure = Figure(figsize=(9, 1.3 + 0.46 * len(results) / len(thread_counts)), layout="constrained")
    panels = figure.subplots(1, len(thread_counts), sharex=True, sharey=True, squeeze=False)[0]
    for threads, panel in zip(thread_counts, panels, strict=True):
        shown = [result for result in results if result.threads == threads]
        times = np.array([[ms or np.inf for ms in (*each.peers_ms, each.ours_ms)] for each in shown])
        speeds, rows = times[:, :-1].min(axis=1, keepdims=True) / times, np.arange(len(shown))
        for index, (name, colour) in enumerate(zip(names, COLOURS, strict=True)):
            bars = panel.barh(rows + (index - 1) * BAR, speeds[:, index], BAR, color=colour, label=name)
        panel.bar_label(bars, fmt="%.2fx", padding=3, fontsize=9)
        panel.axvline(1, color="black", linewidth=0.6)
        panel.set_yticks(rows, [result.workload.title for result in shown])
        panel.set_ylim(len(shown) - 0.4, -0.6)
        panel.set_title(f"{threads} thread{'s' * (threads > 1)}", fontsize=11)
        panel.spines[["top", "right"]].set_visible(False)
        panel.margins(x=0.14)
    figure.supxlabel("Speed, as a multiple of the faster peer's", fontsize=10)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    # Text stays text, and the same figures give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "hotshape"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)
