"""Rules about shapes, indices and memory on a TPU."""

from types import ModuleType

RULES: list[ModuleType] = []
