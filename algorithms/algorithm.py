"""The one Processing algorithm class. A Tool says what an instance asks for and does."""

from __future__ import annotations

import ctypes
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from html import escape
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
)
from qgis.PyQt.QtGui import QIcon

from ..core.runtime.errors import Cancelled, MoveHabError
from ..core.runtime.process import rare_collections
from .call import repeating_call
from .dialogs import sections
from .dialogs.parameters import Parameter, tr
from .layers.raster_sources import variables_of
from .layers.sources import text_file
from .requirements import install_advice, require_packages
from .run import Run

RESOURCES = Path(__file__).parents[1] / "resources"
HINT = "Hover over any field for its help."
_FASTER_WITH_NUMBA = ("map_behaviour", "fit_hmm", "fit_hmm_ssf", "simulation_study")
NUMBERS = {
    "N_FIXES": "Fixes kept",
    "N_ANIMALS": "Animals",
    "N_STEPS": "Steps",
    "N_BURSTS": "Bursts",
    "LENGTH_M": "Sum of steps (m)",
    "LOG_LIKELIHOOD": "Log-likelihood",
    "AIC": "AIC",
}


@dataclass(frozen=True)
class Tool:
    """`id` is also the name of the function in `core/tools/<module>.py` that does the work."""

    id: str
    module: str
    group: str
    title: str
    help: str
    parameters: list[Parameter]
    numbers: tuple[str, ...] = ()
    in_main_thread: bool = False  # for a tool that touches the project


class Algorithm(QgsProcessingAlgorithm):
    def __init__(self, tool: Tool) -> None:
        super().__init__()
        self.tool = tool

    def createInstance(self) -> Algorithm:
        return Algorithm(self.tool)

    def name(self) -> str:
        return self.tool.id

    def displayName(self) -> str:
        return tr(self.tool.title)

    def group(self) -> str:
        return tr(self.tool.group)

    def groupId(self) -> str:
        return re.sub(r"[^a-z]+", "_", self.tool.group.lower()).strip("_")

    def flags(self) -> Qgis.ProcessingAlgorithmFlags:
        if self.tool.in_main_thread:
            return super().flags() | Qgis.ProcessingAlgorithmFlag.NoThreading
        return super().flags()

    def svgIconPath(self) -> str:
        return str(RESOURCES / "icon.svg")

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def shortDescription(self) -> str:
        return re.split(r"(?<=[.?])\s", tr(self.tool.help))[0]

    def shortHelpString(self) -> str:
        paragraphs = [f"<p>{escape(text)}</p>" for text in tr(self.tool.help).split("\n")]
        fields = [
            f"<p><b>{escape(field.description())}</b>: {escape(field.help())}</p>"
            for field in self.parameterDefinitions()
            if field.help() and not field.flags() & Qgis.ProcessingParameterFlag.Advanced
        ]
        return "".join([*paragraphs, *fields, f"<p>{tr(HINT)}</p>"])

    def initAlgorithm(self, configuration: Any = None) -> None:
        definitions = [parameter.definition() for parameter in self.tool.parameters]
        for definition in sorted(definitions, key=_place_in_dialog):
            self.addParameter(definition)
        if report := self.outputDefinition("REPORT"):  # the Results Viewer lists it by this name
            report.setDescription(f"{report.description()}: {self.displayName()}")
        for name in self.tool.numbers:
            self.addOutput(QgsProcessingOutputNumber(name, tr(NUMBERS[name])))

    def createCustomParametersWidget(self, parent: Any = None) -> Any:
        return import_module(f"{__package__}.widgets.dialog").sectioned_dialog(self, parent)

    def checkParameterValues(
        self, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        """As QGIS does, but a text or NetCDF file need not be one that QGIS itself can read."""
        for definition in self.parameterDefinitions():
            value = parameters.get(definition.name())
            if definition.type() == "source" and text_file(value):
                continue
            if definition.type() == "multilayer" and value:
                given = value if isinstance(value, list) else [value]
                value = [one for one in given if not variables_of(one, context)]
            if not definition.checkValueIsAcceptable(value, context):
                return False, _refusal(definition, value)
        return True, ""

    def prepareAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> bool:
        """QGIS gives a script no text of an error raised here, so it is kept for the run."""
        # When an idle thread ends, QGIS damages each CRS that was built in it, also an output's.
        QgsApplication.taskManager().threadPool().setExpiryTimeout(-1)
        self._run: Run | QgsProcessingException
        try:
            with self._explaining_errors(feedback):
                run = self._run = Run(self, parameters, context, feedback)
                run.call = repeating_call(run)
        except QgsProcessingException as refusal:
            self._run = QgsProcessingException(str(refusal))
        return True

    def processAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> dict[str, Any]:
        run, self._styles = self._run, []
        del self._run  # its snapshots of layers hold files open
        if isinstance(run, QgsProcessingException):
            raise run
        run.context, run.feedback = context, feedback or QgsProcessingFeedback()
        with self._explaining_errors(run.feedback), ExitStack() as ending, rare_collections:
            ending.callback(run.journal.cancel)  # after a failure, threads may still be at work
            run.wait(require_packages)
            runner = run.wait(import_module, f"{__package__}.layers.results")
            ending.enter_context(import_module("..core.runtime.blas", __package__).one_thread)
            if self.tool.id in _FASTER_WITH_NUMBA and find_spec("numba") is None:
                run.feedback.pushInfo(
                    f"numba would make this tool faster. {install_advice('numba')}"
                )
            with import_module(f"{__package__}.layers.outputs").Outputs(run) as outputs:
                runner.run_tool(self.tool.module, self.tool.id, run, outputs)
                results = outputs.commit()
            self._styles = outputs.styles
            return results
        return {}

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        while getattr(self, "_styles", []):  # and let go of what they hold
            self._styles.pop(0)(context)
        _return_memory()
        return {}

    @contextmanager
    def _explaining_errors(self, feedback: QgsProcessingFeedback | None) -> Iterator[None]:
        """Turn whatever goes wrong into a message. A cancelled run just ends."""
        try:
            yield
        except Cancelled:
            return
        except QgsProcessingException:
            raise
        except MoveHabError as error:
            message = str(error) + self._labels_in(str(error))
        except ModuleNotFoundError as error:
            package = (error.name or "").partition(".")[0]
            message = f"MoveHab needs the Python package {package}. {install_advice(package)}"
        except MemoryError:
            message = (
                "The computer ran out of memory. Use fewer controls or available points, a "
                "smaller map extent, or fewer animals at a time."
            )
        except OSError as error:
            message = (
                f"A file could not be read or written: {error}. Check that the disk has room, and "
                "that the file is neither read-only nor open in another program."
            )
        except Exception as error:
            if feedback is not None:
                feedback.pushDebugInfo(traceback.format_exc())
            message = f"MoveHab met a fault of its own ({error!r}). Please report it, with the log."
        else:
            return
        raise QgsProcessingException(message) from None

    def _labels_in(self, message: str) -> str:
        """Messages use the names of scripts; a dialog shows labels."""
        named = [
            f'{parameter.name} is "{tr(parameter.label)}"'
            + (f' under "{tr(sections.section_of(parameter.name))}"' if parameter.advanced else "")
            for parameter in self.tool.parameters
            if parameter.name != "CRS" or "Set CRS" in message
            if re.search(rf"(?<![\w']){parameter.name}(?![\w'])", message)
            and parameter.name != "AIC"
        ]
        return f" (In the dialog, {'; '.join(named)}.)" if named else ""


def _place_in_dialog(definition: Any) -> tuple[int, int]:
    """Everyday fields, advanced ones by section, outputs, and the outputs made on request."""
    if definition.isDestination():
        return 2, not definition.createByDefault()
    if definition.flags() & Qgis.ProcessingParameterFlag.Advanced:
        return 1, sections.rank(definition.name())
    return 0, 0


def _return_memory() -> None:
    """Linux keeps what a thread has freed, so the steps of a chain would add up."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _refusal(definition: Any, value: Any) -> str:
    name = f'{definition.name()} ("{definition.description()}")'
    if value is None or value == "":
        return f"{name} is required. Give it a value."
    remedy = "Check that it exists and is of the right kind."
    if definition.type() == "enum":
        remedy = f"Choose one of {', '.join(definition.options())}."
    elif definition.type() == "number":
        remedy = f"Give a number from {definition.minimum():g} to {definition.maximum():g}."
    return f"Incorrect value for {name}: {str(value)[:200]}. {remedy}"
