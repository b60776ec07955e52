"""Independent work, mapped over an executor. Results never depend on which one."""

import os
import threading
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Task = TypeVar("Task")
Result = TypeVar("Result")
_WORKER = "movehab-worker"


def thread_count() -> int:
    return int(os.environ.get("MOVEHAB_THREADS", min(os.cpu_count() or 1, 8)))


def thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), _WORKER)


def run_all(
    work: Callable[[Task], Result], tasks: Iterable[Task], executor: Executor | None = None
) -> list[Result]:
    """Results in the order of the tasks. Work within a task is not spread a second time."""
    if executor is not None:
        return [future.result() for future in [executor.submit(work, task) for task in tasks]]
    tasks = list(tasks)
    if min(len(tasks), thread_count()) < 2 or threading.current_thread().name.startswith(_WORKER):
        return [work(task) for task in tasks]
    with thread_pool() as pool:
        return list(pool.map(work, tasks))


def generator(seed: int, *purpose: object) -> np.random.Generator:
    """A random stream of its own for each purpose, so that one stage never shifts another."""
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in purpose)])
