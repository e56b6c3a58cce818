"""The semantics of Python itself. Importing this fills the evaluator's tables."""

from pallas_ls.analysis.python import (
    arithmetic,
    assignments,
    attributes,
    calls,
    classes,
    definitions,
    displays,
    imports,
    loops,
    names,
    statements,
    subscripts,
)

__all__ = [
    "arithmetic",
    "assignments",
    "attributes",
    "calls",
    "classes",
    "definitions",
    "displays",
    "imports",
    "loops",
    "names",
    "statements",
    "subscripts",
]
