"""Rules about how a kernel is launched and traced."""

from types import ModuleType

RULES: list[ModuleType] = []
