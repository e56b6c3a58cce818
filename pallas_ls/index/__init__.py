"""Loads and searches the bundled data: records, API notes and generated tables."""
