"""Turns NVIDIA's headers and the overlays into the tables in api/generated."""
