"""The quick reader of plain BIF agrees with the reader that takes a statement at a time."""

import re
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnframe as bf
from bnframe_formats import bif, plain_bif
from support import standard, told

TEXT = """network test {
}
variable A {
  type discrete [ 2 ] { a0, a1 };
}
variable B {
  type discrete [ 3 ] { b0, b1, b2 };
}
variable C {
  type discrete [ 2 ] { c0, c1 };
}
probability ( A ) {
  table 0.25, 0.75;
}
probability ( B | A ) {
  (a0) 0.1, 0.2, 0.7;
  (a1) 0.3, 0.3, 0.4;
}
probability ( C | A, B ) {
  (a0, b0) 0.1, 0.9;
  (a1, b0) 0.2, 0.8;
  (a0, b1) 0.3, 0.7;
  (a1, b1) 0.4, 0.6;
  (a0, b2) 0.5, 0.5;
  (a1, b2) 0.6, 0.4;
}
"""
TOKENS = re.findall(r"[\w.]+|\s+|.", TEXT)
STRAYS = ["", " ", "nan", "inf", "1_0", "-0.1", "1e-1", "a 0", "//", "'", "٣"]
# A comma or a bare `table` between complete rows is harmless, and the quick reader passes over it.
REPLACEMENTS = STRAYS + sorted(set(TOKENS) - {",", "table"})


def outcome(path):
    try:
        network, said = told(bf.load, path)
    except bf.BnframeError as error:
        return str(error)
    return list(network.values()), [table.tolist() for table in network.model.tables], said


def outcome_by_statements(path):
    with mock.patch.multiple(plain_bif, read_network=lambda _: None, read_table=lambda *_: None):
        return outcome(path)


def test_rows_are_matched_to_their_keys_in_either_order(tmp_path):
    *start, a, b, c, d, e, f, end = TEXT.splitlines()
    for rows in ([a, b, c, d, e, f], [a, c, e, b, d, f]):
        (tmp_path / "test.bif").write_text("\n".join([*start, *rows, end]))
        with mock.patch.object(bif, "_SYNTAX", None):
            table = bf.load(tmp_path / "test.bif").model.tables[2]
        assert table[:, :, 0].tolist() == [[0.1, 0.3, 0.5], [0.2, 0.4, 0.6]]


@pytest.mark.parametrize("few_numbers", [0, 32])
@settings(max_examples=400)
@given(st.integers(0, len(TOKENS) - 1), st.sampled_from(REPLACEMENTS))
def test_a_changed_word_gives_the_same_network_or_error(
    tmp_path_factory, few_numbers, place, token
):
    path = tmp_path_factory.getbasetemp() / "changed.bif"
    path.write_text("".join([*TOKENS[:place], token, *TOKENS[place + 1 :]]), encoding="utf-8")
    with mock.patch.object(plain_bif, "_FEW_NUMBERS", few_numbers):
        assert outcome(path) == outcome_by_statements(path)


@pytest.mark.parametrize("name", ["child", "insurance", "hailfinder"])
def test_a_standard_network_reads_alike(tmp_path, name):
    told(bf.save, standard(name), tmp_path / "network.bif")
    assert outcome(tmp_path / "network.bif") == outcome_by_statements(tmp_path / "network.bif")
