import pytest
from markdown_it import MarkdownIt

from pallas_ls.ide.markup import Code, Paragraph, as_markdown


@pytest.mark.parametrize(
    "text",
    [
        "o_ref[i](x) is *a* and __b__",
        "<img src=x> &amp; ![a](b)",
        "# no heading",
        "1. no list",
        "> a \\ lone ` backtick",
    ],
)
def test_text_stays_text(text):
    opening, inline, _ = MarkdownIt().parse(as_markdown([Paragraph(text)]))
    assert opening.type == "paragraph_open"
    assert [(child.type, child.content) for child in inline.children] == [("text", text)]


def test_code_between_backticks_is_not_escaped():
    assert as_markdown([Paragraph("`x[0] * 2` of a_ref")]) == "`x[0] * 2` of a_ref"


def test_code_cannot_close_its_fence():
    (fence,) = MarkdownIt().parse(as_markdown([Code("a\n```\n# b")]))
    assert fence.content == "a\n```\n# b\n"
