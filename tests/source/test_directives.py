import ast

import pytest

from pallas_ls.source.directives import examples_above, target_directives
from pallas_ls.source.edits import apply_edits
from pallas_ls.source.ignores import Ignores
from pallas_ls.source.parsing import parse_module
from pallas_ls.source.syntax import Site


def is_ignored(text):
    return Ignores(parse_module(text)).cover("my-rule", text.index("HERE"))


@pytest.mark.parametrize(
    "text",
    [
        "HERE  # pallas-ls: ignore[my-rule]",
        "HERE  # pallas-ls: ignore[other, my-rule] since it is meant",
        "HERE  # noqa: E501  #pallas-ls:ignore",
        "def f():\r\n  # pallas-ls: ignore[my-rule]\r\n  g(1,\r\n    HERE)",
        "f(HERE,\n  2)  # pallas-ls: ignore",
        "f(  # pallas-ls: ignore\n  HERE)",
        "x = 'open\nHERE  # pallas-ls: ignore",
    ],
)
def test_ignored(text):
    assert is_ignored(text)


@pytest.mark.parametrize(
    "text",
    [
        "HERE  # pallas-ls: ignore[my-rule-2]",
        "HERE  # pallas-ls: ignore[]",
        "HERE  # pallas-ls: ignore[oth",
        "HERE  # pallas-ls: ignored",
        "HERE('# pallas-ls: ignore')",
        "HERE('''\n# pallas-ls: ignore\n''')",
        "x  # pallas-ls: ignore\nHERE",
        "# pallas-ls: ignore\n\nHERE",
        "if x:  # pallas-ls: ignore\n  HERE",
        "if HERE:\n  # pallas-ls: ignore\n  x",
    ],
)
def test_not_ignored(text):
    assert not is_ignored(text)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("HERE \r\nx", "HERE{}\r\nx"),
        ("HERE  # why", "HERE  # why{}"),
        ("f(1,\n  HERE,\n  2)", "f(1,\n  HERE,{}\n  2)"),
        ("HERE + \\\n  2\n", "HERE + \\\n  2{}\n"),
        ("HERE('''a\nb''')\n", "HERE('''a\nb'''){}\n"),
        ("HERE  # pallas-ls: ignore[a, ] why", "HERE  # pallas-ls: ignore[a, my-rule] why"),
        ("# pallas-ls: ignore[]\nHERE", "# pallas-ls: ignore[my-rule]\nHERE"),
    ],
)
def test_adding_an_ignore(before, after):
    edit = Ignores(parse_module(before)).edit_to_cover("my-rule", before.index("HERE"))
    text = apply_edits(before, [edit])
    assert text == after.format("  # pallas-ls: ignore[my-rule]")
    assert is_ignored(text)
    assert ast.dump(ast.parse(text)) == ast.dump(ast.parse(before))


def test_targets_are_read_from_comments_only():
    text = "# pallas-ls: target = v5e, H100  # why\n's # pallas-ls: target=v4'\n"
    assert [found.names for found in target_directives(parse_module(text))] == ["v5e, H100"]


def test_examples_above_a_function_and_its_decorators():
    module = parse_module(
        "# pallas-ls: example(of_another=1)\n"
        "x = 1\n"
        "# pallas-ls: example(x=bf16[1024, 512],\n"
        "#                    block=256)\n"
        "# Prose.\n"
        "# pallas-ls: example(never_closed=\n"
        "# pallas-ls: example(second=None)\n"
        "@jit\n"
        "# pallas-ls: example(third=(1, 2))\n"
        "def f(x): pass\n"
        "def g(): pass\n"
    )
    f, g = (Site(block, block.statements[0]) for block in module.blocks[-2:])
    assert [ast.unparse(call) for call in examples_above(f)] == [
        "example(x=bf16[1024, 512], block=256)",
        "example(second=None)",
        "example(third=(1, 2))",
    ]
    assert examples_above(g) == []
