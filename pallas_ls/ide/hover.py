"""What hover says of a finding and of a Pallas name."""

from collections.abc import Sequence
from typing import NamedTuple

from pallas_ls.ide.installed_docs import Docs
from pallas_ls.ide.markup import Bullets, Code, Divider, Link, Paragraph, Part
from pallas_ls.ide.names import ApiName
from pallas_ls.index.api_paths import short_name
from pallas_ls.index.notes import keyword_note, note_for
from pallas_ls.index.records import load_record, records_for_api
from pallas_ls.rules.finding import Finding
from pallas_ls.source.text import Span

_MOST_RELATED_RECORDS = 6


class Hover(NamedTuple):
    span: Span
    parts: list[Part]


def hover(
    findings: Sequence[Finding], offset: int, name: ApiName | None, docs: Docs
) -> Hover | None:
    """The findings at the offset, narrowest first, and then the name."""
    here = [finding for finding in findings if finding.span.start <= offset <= finding.span.end]
    here.sort(key=lambda finding: finding.span.end - finding.span.start)
    sections = [Hover(finding.span, _finding_parts(finding)) for finding in here]
    if name and (parts := _keyword_parts(name) if name.keyword else _api_parts(name, docs)):
        sections.append(Hover(name.span, parts))
    if not sections:
        return None
    joined = [part for section in sections for part in (Divider(), *section.parts)]
    # The editor keeps a hover while the pointer stays in its span, so give the narrowest.
    return Hover(min((s.span for s in sections), key=lambda s: s.end - s.start), joined[1:])


def _finding_parts(finding: Finding) -> list[Part]:
    record = load_record(finding.record)
    parts: list[Part] = [Paragraph(finding.message, f"{finding.code}:")]
    if finding.fix:
        parts.append(Paragraph(finding.fix.title, "Quick fix:"))
    parts += [Paragraph(record.meaning, "What it means:"), Bullets("Solutions:", record.solutions)]
    for label, code in (("Before:", record.before), ("After:", record.after)):
        if code:
            parts += [Paragraph("", label), Code(code)]
    return parts


def _keyword_parts(name: ApiName) -> list[Part]:
    meaning = keyword_note(short_name(name.path), name.keyword or "")
    return [Paragraph(meaning, f"{name.keyword}:")] if meaning else []


def _api_parts(name: ApiName, docs: Docs) -> list[Part]:
    short = short_name(name.path)
    note, records = note_for(short), records_for_api(short)
    parts: list[Part] = []
    if note:
        parts.append(Paragraph(note.summary, f"{note.name}:"))
        parts += [Paragraph(note.details)] if note.details else []
    if docs.signature:
        parts.append(Code(docs.signature))
    if note and note.example:
        parts += [Paragraph("", "Example:"), Code(note.example)]
    if records:
        items = [f"{record.title} (`{record.id}`)" for record in records[:_MOST_RELATED_RECORDS]]
        if more := len(records) - len(items):
            items.append(f"{more} more: `pallas-ls explain {short}`")
        parts.append(Bullets("Common mistakes:", items))
    if note:
        parts.append(Link("JAX documentation", note.url))
    if docs.docstring:
        parts += [Paragraph("", "From your installed JAX:"), Code(docs.docstring, "text")]
    return parts
