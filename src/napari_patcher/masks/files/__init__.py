"""Masks from and to other programs: label images, GeoJSON, and ASAP and ImageScope XML."""
