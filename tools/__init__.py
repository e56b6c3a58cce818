"""Generators of the bundled tables, and the measures. Not part of the package."""
