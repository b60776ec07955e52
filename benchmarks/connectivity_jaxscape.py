"""The resistance between two cells by JAXScape. It runs in that library's own environment."""

import os
import sys
import time

os.environ["JAX_ENABLE_X64"] = "1"

import jax.numpy as jnp
import numpy as np
from jaxscape import GridGraph, ResistanceDistance, solvers

path, size, first, second, solver = sys.argv[1:]
values = jnp.array(np.fromfile(path).reshape(int(size), -1))
distance = ResistanceDistance(solver=getattr(solvers, solver)())
taken = []
for _ in range(2):  # the first run also compiles
    began = time.process_time()
    grid = GridGraph(values, fun=lambda one, other: (one + other) / 2)
    resistance = float(distance(grid, nodes=jnp.array([int(first), int(second)]))[0, 1])
    taken.append(time.process_time() - began)
print(min(taken), resistance)
