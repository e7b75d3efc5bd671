"""Finds the drag coefficient at which the cannon's shots land 6,500 ft away on average."""

from scipy.optimize import brentq

import grapeshot as gs

MEASURED_FT = 6500
cannon = gs.Model("cannon")


def miss(drag: float) -> float:
    # Each call has the same random numbers, so the miss is smooth in the drag. Only the first compiles.
    return cannon.run(n=2000, set={"R": drag}).outputs["impact"].mean - MEASURED_FT


drag = brentq(miss, 1e-5, 2e-4, xtol=1e-10)
print(f"R = {drag:.4e} per ft misses by {miss(drag):.2f} ft")
