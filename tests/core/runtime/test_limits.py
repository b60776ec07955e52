"""Input past a limit is refused before it takes the memory."""

import sys

import pytest
from runs import SMALL, in_fresh_qgis

LIMITS = """
import resource, toolbox
small, folder = {small}, {folder!r}
model = toolbox.run_with_some('map_space_use', **small, REPORT=None, MAP=None)['MODEL']
open(folder + '/big.csv', 'w').truncate(3_000_000_000)
open(folder + '/big.json', 'w').truncate(210_000_000)
open(folder + '/long.csv', 'w').write('time,x,y' + '\\n1,2,3' * 10_100_000)
used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 1_500_000_000, -1))
for tool, change in [
    ('build_track', dict(INPUT=folder + '/big.csv')),
    ('build_track', dict(INPUT=folder + '/long.csv')),
    ('map_space_use', dict(N_CONTROLS=10**6)),
    ('map_selection', dict(N_AVAILABLE=10**9)),
    ('map_selection', dict(FORMULA='forage +' * 2000)),
    ('map_selection', dict(FORMULA='+'.join(f'forage^{{n}}' for n in range(200)))),
    ('map_selection', dict(FORMULA='te(x, y, k=40)')),
    ('map_selection', dict(FORMULA='factor(forage)')),
    ('map_selection', dict(FORMULA='te(x, y, k=20)', N_AVAILABLE=1_100_000)),
    ('map_behaviour', dict(N_STATES=500)),
    ('predict_raster', dict(MODEL=folder + '/big.json')),
    ('simulate_paths', dict(MODEL=model, N_PATHS=10**6)),
    ('simulation_study', dict(LANDSCAPES=10**6)),
]:
    try: print('ran', toolbox.run_with_some(tool, **small | change))
    except toolbox.Refusal as error: print(str(error).strip())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_input_past_each_limit_is_refused_under_a_memory_cap(qgis, tmp_path):
    small = {key: qgis.plain(value) for key, value in SMALL.items()}
    said = in_fresh_qgis(LIMITS.format(small=small, folder=str(tmp_path))).splitlines()
    assert len(said) == 13
    assert [line for line in said if "more than the limit of" not in line] == []
