"""Analyses. They know a model only through `blicket.models.model`."""
