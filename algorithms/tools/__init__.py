"""The tools that need QGIS itself, as functions of a run and its outputs. See core/tools."""
