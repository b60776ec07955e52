"""The QGIS side: parameters, layers in and out, and styles. No mathematics."""
