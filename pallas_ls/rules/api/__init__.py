"""Rules about Pallas's names and keywords in the JAX version in force."""

from types import ModuleType

from pallas_ls.rules.api import argument_count, deprecated, missing_name, unknown_keyword

RULES: list[ModuleType] = [missing_name, unknown_keyword, argument_count, deprecated]
