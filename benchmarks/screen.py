"""What the screen takes from real tracks, and how many faults planted in them it finds."""

from collections import Counter

import numpy as np
import pandas as pd
from package import SHARED

from movehab.core.runtime.journal import Journal
from movehab.core.settings import Filters, Reading
from movehab.core.tracks import ground
from movehab.core.tracks.fixes import read_fixes
from movehab.core.tracks.text import TextTable
from movehab.core.tracks.track import can_be_degrees, clean

TRACKS = {
    "boobies": "booby/track.csv",
    "elephant seals": "elephant_seal/sese.csv",
    "elephant seal with ellipses": "elephant_seal/ellie.csv",
    "elk": "elk/track.csv",
    "fishers": "fisher/track.csv",
    "mule deer": "mule_deer/track.csv",
    "reindeer": "reindeer/track.csv",
    "ringed seal": "seal/track.csv",
}
PIECES = 30  # of each data set, for each fault


def read(file):
    table = TextTable(SHARED / "data" / file).table
    if file.startswith("elk"):  # it has no times; its rows are days
        table["time"] = pd.date_range("2000-01-01", periods=len(table))
    return read_fixes(table, Reading(), Journal())


def in_metres(fixes):
    """Sinusoidal about the fixes' middle, which is true enough for a piece of one track."""
    if not can_be_degrees(fixes):
        return fixes
    lon, lat = ground.centre(fixes.x.to_numpy(), fixes.y.to_numpy())
    x = (fixes.x - lon) * np.cos(np.radians(fixes.y))
    return fixes.assign(x=1e6 + 111_200 * x, y=1e6 + 111_200 * (fixes.y - lat))


def piece_of(fixes, rng):
    """Up to 500 fixes of one animal, from anywhere in its track, thinned by 1, 4 or 12."""
    track = fixes[fixes.animal == rng.choice(fixes.animal.unique())]
    track = track.iloc[:: rng.choice([1, 4, 12]) if len(track) > 1500 else 1]
    first = rng.integers(max(len(track) - 100, 1))
    return in_metres(track.iloc[first : first + rng.integers(100, 500)]).reset_index(drop=True)


def moved(fixes, metres, rng):
    angle = rng.uniform(0, 2 * np.pi)
    return fixes.assign(x=fixes.x + metres * np.cos(angle), y=fixes.y + metres * np.sin(angle))


def at_rest(fix, times, rng):
    x, y = rng.normal(0, 10, (2, len(times))) + fix[["x", "y"]].to_numpy().T
    return fix.iloc[[0] * len(times)].assign(time=times, x=x, y=y)


def planted(fault, track, rng):
    """The track, with the fault's rows marked in `planted`."""
    interval, row = track.time.diff().median(), rng.integers(len(track))
    if fault.startswith("a fix"):
        bad = moved(track.iloc[[row]], 1000 * int(fault.split()[2]), rng)
    elif fault == "wrong year":
        bad = track.iloc[row : row + 5]
        bad = bad.assign(time=bad.time - pd.Timedelta(weeks=1024))
    elif fault == "bench test":
        times = track.time.iloc[0] - pd.Timedelta(days=30) - interval * np.arange(12)
        bad = at_rest(moved(track.iloc[:1], 1_000_000, rng), times, rng).set_axis(range(-12, 0))
    else:
        count = max(20, int(pd.Timedelta(days=7) / interval))
        bad = at_rest(track.iloc[-1:], track.time.iloc[-1] + interval * np.arange(1, count), rng)
        bad = bad.set_axis(range(len(track), len(track) + len(bad)))
    parts = [track.drop(bad.index, errors="ignore").assign(planted=False), bad.assign(planted=True)]
    return pd.concat(parts).sort_index().reset_index(drop=True)


def run():
    faults = ["a fix 20 km off", "a fix 500 km off", "wrong year", "bench test", "still week"]
    rng, rows = np.random.default_rng(1), {}
    for name, file in TRACKS.items():
        fixes = read(file)
        degrees = can_be_degrees(fixes)
        rejected = clean(fixes, Journal(), degrees=degrees).rejected
        for fix in rejected.itertuples():
            print(f"{name}: {fix.animal} at {fix.time}: {fix.reason}")
        fixes = fixes.drop(rejected.index).sort_values(["animal", "time"])
        fixes = clean(fixes, Journal(), filters=Filters(screen="off")).fixes.assign(reason="")
        lost, seen, hits = 0, 0, Counter()
        for _ in range(PIECES):
            track = piece_of(fixes, rng)
            lost, seen = lost + len(clean(track, Journal()).rejected), seen + len(track)
            for fault in faults:
                faulty = planted(fault, track, rng)
                caught = clean(faulty, Journal()).rejected.planted.sum()
                hits[fault] += caught >= 0.9 * faulty.planted.sum()
        rows[name] = {"fixes": len(fixes) + len(rejected), "rejected": len(rejected)}
        rows[name] |= {"lost from pieces": f"{lost} of {seen:,}"}
        rows[name] |= {fault: f"{hits[fault] / PIECES:.0%}" for fault in faults}
    print(pd.DataFrame(rows).T.to_string())
