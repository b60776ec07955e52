"""Independent work, mapped over an executor. Results never depend on which one."""

import os
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

DEFAULT_SEED = 1
Task = TypeVar("Task")
Result = TypeVar("Result")


def run_all(
    work: Callable[[Task], Result], tasks: Iterable[Task], executor: Executor | None = None
) -> list[Result]:
    """Results in the order of the tasks. MOVEHAB_THREADS overrides the number of threads."""
    if executor is not None:
        return list(executor.map(work, tasks))
    threads = int(os.environ.get("MOVEHAB_THREADS", min(os.cpu_count() or 1, 8)))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, tasks))


def generator(seed: int, *purpose: object) -> np.random.Generator:
    """A random stream of its own for each purpose, so that one stage never shifts another."""
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in purpose)])
