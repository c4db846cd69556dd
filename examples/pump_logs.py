"""Find earlier windows like a faulty one, in pump logs whose channels have different units.

    python examples/pump_logs.py

The logs are simulated. A fault changes how flow, pressure and current move together, while the
supply voltage swings by far larger numbers for reasons of its own.
"""

import numpy as np
import pandas as pd

import mtsindex as mts

# How pressure and current follow the flow.
STATES = {"healthy": (-1, 1), "cavitation": (1, 1), "worn bearing": (-1, -1)}
STEPS = 120
rng = np.random.default_rng(0)


def window(state, start):
    """Two hours of readings, one a minute."""
    supply, demand, *noise = rng.standard_normal((5, STEPS))
    pressure, current = STATES[state]
    columns = {
        "volts": 400 + rng.uniform(5, 15) * supply,
        "m3_per_s": 0.05 + 0.002 * (demand + 0.5 * noise[0]),
        "bar": 4 + 0.01 * (pressure * demand + 0.5 * noise[1]),
        "amps": 12 + 0.02 * (current * demand + 0.5 * noise[2]),
    }
    return pd.DataFrame(columns, pd.date_range(start, periods=STEPS, freq="min"))


states = rng.choice(list(STATES), 150, p=[0.6, 0.2, 0.2])
starts = pd.date_range("2024-03-01", periods=len(states), freq="2h")
logs = list(map(window, states, starts))
today = window("cavitation", "2024-04-01")

with mts.open(None) as db:
    db.add(logs, labels=states)
    info = db.info()
    print("Share of the variance:")
    for name, share in zip(info.channel_names, info.variance_shares, strict=True):
        print(f"  {name:<9}{share:7.1%}")

    scaled = mts.LogEuclidean(scale=db.channel_scales())
    measures = {
        "as logged": mts.LogEuclidean(),
        "without volts": mts.LogEuclidean(channels=["m3_per_s", "bar", "amps"]),
        "scaled": scaled,
    }
    errors = {name: mts.precision_recall(db, measure).error for name, measure in measures.items()}
    print("Windows whose nearest neighbour is in another state:")
    for name, error in errors.items():
        print(f"  {name:<14}{error:5.0%}")

    print("Most like today's window, which shows cavitation:")
    hits = db.search(today, k=3, measure=scaled)
    for hit in hits:
        print(f"  {pd.Timestamp(db.get(hit.id).times[0])}  {hit.label}  {hit.distance:.2f}")
