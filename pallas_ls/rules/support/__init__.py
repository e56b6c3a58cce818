"""Rules that read the measured tables of what each back end can compile."""

from types import ModuleType

RULES: list[ModuleType] = []
