"""Runs the fuzz targets: see docs/limits.md."""
