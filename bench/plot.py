"""Draws quality against time to first answer. Needs matplotlib.

python bench/plot.py OUT.png LABEL SECONDS NDCG [LABEL SECONDS NDCG ...]
"""

import sys

from matplotlib.figure import Figure


def main():
    out, *rest = sys.argv[1:]
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for label, seconds, score in zip(rest[::3], map(float, rest[1::3]), map(float, rest[2::3]), strict=True):
        axes.scatter(seconds, score, s=60, color="tab:blue" if label.startswith("freshdex") else "tab:gray")
        axes.annotate(label, (seconds, score), xytext=(0, -16), textcoords="offset points", ha="center")
    axes.set(xlabel="seconds from a cold start, on the redis checkout", ylabel="NDCG@10 on questions")
    axes.margins(0.25)
    axes.set_xlim(left=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(out, dpi=110)


if __name__ == "__main__":
    main()
