"""Rules about code that compiles and risks wrong numbers."""

from types import ModuleType

RULES: list[ModuleType] = []
