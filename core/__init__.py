"""The mathematics: tables and arrays in, results out. Nothing here imports QGIS."""
