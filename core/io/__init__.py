"""Files in and out. The one folder of the core that may use GDAL and pyproj."""
