"""One run of an algorithm: its parameters, its progress, and work that can be cancelled."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, ParamSpec, TypeVar

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProperty,
    QgsVariantUtils,
)

from ..core.io.raster_sources import RasterSource
from ..core.runtime.errors import Cancelled
from ..core.runtime.journal import Journal
from .layers import raster_sources, sources

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


class Run:
    """Made in QGIS's main thread, where layers may be touched; used in the algorithm's."""

    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> None:
        self.algorithm, self.context, self.feedback = algorithm, context, feedback
        self.parameters = {
            name: value.value(context.expressionContext())[0]
            if isinstance(value, QgsProperty)
            else value
            for name, value in parameters.items()
        }
        variables = context.expressionContext()
        # A script within a model has the model's context too, but under its own id.
        self.is_step_of_model = variables.hasVariable("model_name") and (
            variables.variable("algorithm_id") == algorithm.id()
        )
        self.journal, self._reported = Journal(), 0
        self.call = ""  # the Python that repeats the run
        self._home: threading.Thread | None = None
        self._errands: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.vectors: dict[str, list[sources.VectorSource]] = {}
        self.rasters: dict[str, list[RasterSource]] = {}
        for definition in algorithm.parameterDefinitions():
            if self.given(definition.name()):
                self.vectors[definition.name()] = sources.vectors(
                    definition, self.parameters, context
                )
                self.rasters[definition.name()] = raster_sources.rasters(
                    definition, self.parameters, context
                )

    def given(self, name: str) -> bool:
        value = self.parameters.get(name)
        if self.algorithm.parameterDefinition(name) is None or QgsVariantUtils.isNull(value):
            return False
        return not (isinstance(value, str | list) and len(value) == 0)

    def vector(self, name: str) -> sources.VectorSource | None:
        return next(iter(self.vectors.get(name, [])), None)

    def value(self, name: str) -> Any:
        """A plain parameter's value or its default; None if it has neither, or does not exist."""
        definition = self.algorithm.parameterDefinition(name)
        if definition is None or not self.given(name):
            return (
                None
                if definition is None or QgsVariantUtils.isNull(definition.defaultValue())
                else definition.defaultValue()
            )
        algorithm, kind = self.algorithm, definition.type()
        if kind == "number":
            whole = definition.dataType() == Qgis.ProcessingNumberParameterType.Integer
            read = algorithm.parameterAsInt if whole else algorithm.parameterAsDouble
        else:
            readers = {
                "boolean": algorithm.parameterAsBoolean,
                "enum": algorithm.parameterAsEnumString,
            }
            readers |= {
                "crs": algorithm.parameterAsCrs,
                "multilayer": algorithm.parameterAsFileList,
            }
            read = readers.get(kind, algorithm.parameterAsString)
        return read(self.parameters, name, self.context)

    def poll(self) -> None:
        """Pass on what the journal has to say, and stop if the user has cancelled."""
        for entry in self.journal.entries[self._reported :]:
            show = {"stage": self.feedback.setProgressText, "warning": self.feedback.pushWarning}
            show.get(entry.kind, self.feedback.pushInfo)(str(entry))
            self._reported += 1
        self.feedback.setProgress(100 * self.journal.done)
        if self.feedback.isCanceled():
            self.journal.cancel()
            raise Cancelled

    def wait(
        self, work: Callable[Arguments, Result], *values: Arguments.args, **named: Arguments.kwargs
    ) -> Result:
        """Run work that writes nothing in a thread of its own, so that cancelling is immediate.

        Abandoned work stops at its journal's next tick.
        """
        return self.result_of(self.begin(partial(work, *values, **named)))

    def begin(self, work: Callable[[], Result]) -> Future[Result]:
        self.poll()
        self._home = threading.current_thread()
        outcome = Future[Result]()
        outcome.add_done_callback(lambda _: self._errands.put(lambda: None))
        threading.Thread(target=_settle, args=(outcome, work), daemon=True).start()
        return outcome

    def result_of(self, outcome: Future[Result]) -> Result:
        while not outcome.done():
            with suppress(Empty):
                self._errands.get(timeout=0.05)()
            self.poll()
        return outcome.result()

    def at_home(self, work: Callable[[], Result]) -> Result:
        """Run work in the algorithm's own thread, whichever thread asks.

        A CRS that QGIS has built or used in a thread is damaged when that thread ends.
        """
        if self._home in (None, threading.current_thread()):
            self.poll()
            return work()
        outcome = Future[Result]()
        self._errands.put(partial(_settle, outcome, work))
        while not wait([outcome], 0.1).done:
            self.journal.tick()
        return outcome.result()


def _settle(outcome: Future[Result], work: Callable[[], Result]) -> None:
    try:
        outcome.set_result(work())
    except BaseException as error:
        outcome.set_exception(error)
