"""uplinks.py [PICTURE]: how wide must the switches' uplinks be? Needs pandas and Matplotlib."""

import sys

import matplotlib.pyplot as plt
import pandas as pd

import fabricast


def sweep(lanes: int) -> pd.DataFrame:
    result = fabricast.predict(
        fabric="dual-switch-144",
        model="qwen3-32b",
        input=3500,
        output=500,
        concurrency=[8, 64],
        set={"switch.uplink.lanes": lanes},
    )
    return pd.DataFrame(result["results"]).assign(lanes=lanes)


widths = [2, 4, 8, 16]
results = pd.concat(map(sweep, widths))
print(results[["lanes", "concurrency", "output_tok_s", "bottleneck"]].to_string(index=False))

figure, axes = plt.subplots()
for clients, rows in results.groupby("concurrency"):
    axes.plot(rows.lanes, rows.output_tok_s, marker="o", label=f"{clients} clients")
    axes.fill_between(rows.lanes, rows.output_tok_s_low, rows.output_tok_s_high, alpha=0.2)
axes.set(xlabel="Lanes of each uplink", xticks=widths, ylabel="Output tokens/s (80% interval)")
axes.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "uplinks.png")
