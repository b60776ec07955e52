"""What the dialogs are drawn with. Nothing here loads without QGIS's desktop."""
