"""Turns problems into findings in the checked file, one for each mistake."""

import ast
import re
from collections.abc import Hashable, Iterable

from pallas_ls.rules.finding import Finding, Related, Severity
from pallas_ls.rules.framework.review import Problem
from pallas_ls.source.syntax import Module, Site
from pallas_ls.source.text import Span

_DEFINED_NAME = re.compile(r"def[\s\\]+([^\s\\(\[]+)")


def findings_of(code: str, problems: Iterable[Problem], module: Module) -> list[Finding]:
    """The same code is often reached by several calls; the gravest problem stands for them."""
    findings: list[Finding] = []
    seen: set[Hashable] = set()
    for problem in sorted(problems, key=lambda problem: problem.severity.rank):
        site = _local_site(problem, module)
        if site is None:
            continue
        keys = {problem.site, site, *([] if problem.cause is None else [problem.cause])}
        if keys.isdisjoint(seen):
            findings.append(_finding(code, problem, site))
        seen |= keys
    return findings


def _finding(code: str, problem: Problem, site: Site) -> Finding:
    span, places = head_span(site), list(problem.related)
    if site is not problem.site:
        places.insert(0, (problem.site, "It fails here."))
    related = {
        (place.module, head_span(place)): Related(place.module, head_span(place), message)
        for place, message in reversed(places)
        if place and not (place.module is site.module and span.covers(head_span(place)))
    }
    fix = problem.fix() if problem.fix else None
    in_order = tuple(reversed(related.values()))
    return Finding(code, problem.severity, problem.message, span, problem.record, in_order, fix)


def _local_site(problem: Problem, module: Module) -> Site | None:
    """A mistake in another file is shown at the call to it, if this file has a part in it."""
    if problem.site.module is module:
        return problem.site
    context = problem.context
    if context is None:
        return None
    launched_here = context.launch is not None and context.launch.site.module is module
    caused_here = any(place and place.module is module for place, _ in problem.related)
    if not (launched_here or (caused_here and problem.severity is Severity.ERROR)):
        return None
    return next((frame.site for frame in context.frames() if frame.site.module is module), None)


def head_span(site: Site) -> Span:
    """Of a definition, its name; of anything else over several lines, its head."""
    node, span = site.node, site.span
    if isinstance(node, ast.FunctionDef):
        # By the text, since Python normalises a name: the tree spells a micro sign as mu.
        name = _DEFINED_NAME.match(site.module.source.text, span.start)
        return Span(*name.span(1)) if name else span
    if node.lineno == node.end_lineno:
        return span
    match node:
        case ast.Call(func=head) | ast.Assign([head]) | ast.AugAssign(head):
            return head_span(site.at(head))
    return span
