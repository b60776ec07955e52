"""Show the shipped modeler chains under Models, without touching the user's settings."""

from qgis.core import QgsApplication, QgsProcessingModelAlgorithm, QgsProcessingProvider

from .algorithm import RESOURCES


class Chains:
    def __init__(self) -> None:
        self._models: QgsProcessingProvider | None = None

    def show(self) -> None:
        """Processing's own provider of models may be there already, or come later."""
        QgsApplication.processingRegistry().providerAdded.connect(self._attach)
        self._attach("model")

    def hide(self) -> None:
        registry = QgsApplication.processingRegistry()
        registry.providerAdded.disconnect(self._attach)
        if self._models is not None and registry.providerById("model") is self._models:
            self._models.algorithmsLoaded.disconnect(self._add)
            self._models.refreshAlgorithms()
        self._models = None

    def _attach(self, name: str) -> None:
        provider = QgsApplication.processingRegistry().providerById(name)
        if name == "model" and provider is not None:
            self._models = provider
            provider.algorithmsLoaded.connect(self._add)  # every refresh forgets the chains
            self._add()

    def _add(self) -> None:
        added, registry = False, QgsApplication.processingRegistry()
        for path in sorted((RESOURCES / "models").glob("*.model3")):
            model = QgsProcessingModelAlgorithm()
            if (
                self._models
                and model.fromFile(str(path))
                and not self._models.algorithm(model.name())
            ):
                # A model's id is its title, so scripts get a short one from its file.
                registry.addAlgorithmAlias(f"model:{path.stem}", f"model:{model.name()}")
                added |= self._models.addAlgorithm(model)
        if added and self._models:
            self._models.algorithmsLoaded.emit()
