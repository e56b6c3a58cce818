"""Rules about shapes and memory in Triton and Mosaic GPU."""

from types import ModuleType

RULES: list[ModuleType] = []
