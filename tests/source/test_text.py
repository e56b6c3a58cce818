"""Columns in each encoding that `ast` or an editor counts in."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pallas_ls.source.text import SourceText

UNIT_BYTES = {"utf-8": 1, "utf-16": 2, "utf-32": 4}
EDGES = "a\x7f\x80\u07ff\u0800\ud800\uffff\U00010000\U0010ffff"


def units(text, encoding):
    codec = encoding if encoding == "utf-8" else f"{encoding}-le"
    return len(text.encode(codec, "surrogatepass")) // UNIT_BYTES[encoding]


@pytest.mark.parametrize("encoding", UNIT_BYTES)
@given(line=st.text(st.sampled_from(EDGES), max_size=8))
def test_columns_agree_with_the_codec(encoding, line):
    source = SourceText(f"é\r\n{line}\r\n")
    starts = [units(line[:column], encoding) for column in range(len(line) + 1)]
    for column, start in enumerate(starts):
        assert source.position_in(encoding, 3 + column) == (1, start)
    for wanted in range(starts[-1] + 3):
        column = sum(start <= wanted for start in starts) - 1
        assert source.offset_in(encoding, 1, wanted) == 3 + column


def test_a_long_row_is_read_once_however_many_places_it_has(monkeypatch):
    source, rows_read = SourceText("é = " + "x, " * 100), []
    monkeypatch.setattr(source, "line", lambda row: rows_read.append(row) or source.text)
    assert [source.offset_of_utf8(0, 5 + 3 * i) for i in range(100)] == list(range(4, 304, 3))
    assert rows_read == [0]
