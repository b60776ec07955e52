"""Dask's workers, which ask the user's computer for raster cells and reprojections.

So they need neither its files nor QGIS, and compute with exactly the numbers of a local run.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, InvalidStateError, wait
from contextlib import closing, suppress
from functools import partial
from typing import Any
from uuid import uuid4

from distributed import Client, Queue, get_client, get_worker

from . import blas
from .cluster import Cluster
from .errors import Cancelled, MoveHabError
from .journal import Journal
from .parcels import Away, Home, open_answer, perform

_POLL = 0.1  # seconds
_awaited: dict[str, Future[bytes]] = {}  # on a worker: the answers to come, by their tickets


class DaskCluster(Cluster):
    def __init__(self, client: Client, journal: Journal | None) -> None:
        self._client, self._journal = client, (journal or Journal()).aside()
        self._executor, self._home = client.get_executor(pure=False), Home(self._journal)
        self._questions = Queue(client=client)
        self._pending: set[Future[bytes]] = set()
        self._closed = threading.Event()
        for duty in (self._answer, self._watch):
            threading.Thread(target=duty, daemon=True).start()

    @property
    def threads(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        self._journal.tick()
        errand = self._home.pack(partial(work, *arguments, **named))
        outcome = Future[Any]()
        try:
            sent = self._executor.submit(_work, self._questions.name, errand)
        except (OSError, RuntimeError) as error:
            raise _lost_cluster_error(error) from error
        self._pending.add(sent)
        sent.add_done_callback(partial(self._settle, outcome))
        outcome.add_done_callback(lambda _: sent.cancel())
        return outcome

    def _settle(self, outcome: Future[Any], sent: Future[bytes]) -> None:
        self._pending.discard(sent)
        with suppress(InvalidStateError):  # its caller has cancelled it
            try:
                outcome.set_result(open_answer(self._home, self._receive(sent)))
            except Exception as error:
                outcome.set_exception(error)

    def _receive(self, sent: Future[bytes]) -> bytes:
        """The work's own errors are in the parcel, so any other is the cluster's."""
        self._journal.tick()
        try:
            return sent.result()
        except Exception as error:
            raise _lost_cluster_error(error) from error

    def _answer(self) -> None:
        with suppress(OSError, RuntimeError, CancelledError):  # the tasks report a lost scheduler
            while question := self._questions.get():
                worker, ticket, errand = question
                answer = perform(self._home, errand)
                self._client.run(_deliver, ticket, answer, workers=[worker], on_error="ignore")

    def _watch(self) -> None:
        try:
            while not self._closed.wait(_POLL):
                self._journal.tick()
        except Cancelled:
            while not self._closed.wait(_POLL):
                self._withdraw()

    def _withdraw(self) -> None:
        for sent in self._pending.copy():
            with suppress(OSError):
                sent.cancel()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        self._closed.set()
        if self._client.status == "running":
            self._withdraw()
            with suppress(OSError), closing(self._questions):
                self._questions.put(None)


def _lost_cluster_error(error: Exception) -> MoveHabError:
    return MoveHabError(
        f"The cluster of SCHEDULER did not finish the work ({str(error)[:200] or 'no answer'}). "
        "Check that its scheduler runs and that its workers have enough memory."
    )


def _work(queue: str, errand: bytes) -> bytes:
    """One task on a worker. Dask cannot stop a running task, so its journal is cancelled."""
    worker = get_worker()
    journal = Journal()
    finished = threading.Event()
    task = worker.state.tasks[worker.get_current_task()]

    def watch() -> None:
        while not finished.wait(_POLL):
            if task.state == "cancelled":  # also when the user's computer has gone
                journal.cancel()

    def ask(question: bytes) -> bytes:
        ticket = uuid4().hex
        answer = Future[bytes]()
        _awaited[ticket] = answer
        try:
            questions.put([worker.address, ticket, question])
            while not wait([answer], _POLL).done:
                journal.tick()
            return answer.result()
        finally:
            del _awaited[ticket]

    with closing(Queue(queue, get_client())) as questions, blas.one_thread:
        threading.Thread(target=watch, daemon=True).start()
        try:
            return perform(Away(journal, ask), errand)
        finally:
            finished.set()


def _deliver(ticket: str, answer: bytes) -> None:
    if awaited := _awaited.get(ticket):
        awaited.set_result(answer)
