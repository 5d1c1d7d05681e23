"""What only a workbook has: merged cells, formulas, escapes and its own kinds of damage."""

import warnings
import zipfile
from pathlib import Path

import openpyxl
import pytest
from openpyxl.worksheet.datavalidation import DataValidation

import bnframe as bf
from small_tables import RAW, SHOP, save_xlsx, shares
from support import quietly


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as old:
        contents = {name: old.read(name) for name in old.namelist()}
    contents[member] = change(contents.get(member))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in contents.items():
            new.writestr(name, content)


def test_merged_cells_have_their_value_in_every_row_but_a_merged_title_does_not():
    rows = [["Sales"], ["region", "size"], ["north", "big"], *[[None, "big"]] * 3, ["south", "big"]]
    result = bf.learn(save_xlsx(rows, merge=["A1:B1", "A3:A6"]), **RAW)
    assert shares(result, "region") == {"north": 0.8, "south": 0.2}
    assert any("merged" in note for note in result.notes)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("=A2", "formula with no saved value, first in B22"), ("#DIV/0!", "1 cell with an error")],
)
def test_a_cell_with_no_value_is_missing_with_a_warning(cell, message):
    with pytest.warns(bf.BnframeWarning, match=message):
        result = bf.learn(save_xlsx([*SHOP, ["red", cell]]))
    assert (result.rows, result.network["size"].states) == (21, ("big", "small"))


def test_a_formula_gives_its_saved_value():
    save_xlsx([*SHOP, ["red", "=A2"], ["red", "=A3"]])
    saved = {b"B22": b"<f>A2</f><v>huge</v>", b"B23": b"<f>A3</f><v></v>"}

    def calculate(xml):
        for cell, content in saved.items():
            start = xml.index(b'<c r="' + cell)
            xml = (
                xml[:start]
                + b'<c r="%s" t="str">%s' % (cell, content)
                + xml[xml.index(b"</c>", start) :]
            )
        return xml

    rewrite("t.xlsx", "xl/worksheets/sheet1.xml", calculate)
    assert bf.learn("t.xlsx").network["size"].states == ("big", "huge", "small")


def test_escapes_in_a_workbook_are_the_characters_that_they_stand_for():
    rows = [["size_x000D_"], ["big_x000D_"], ["big"], ["a_x0020_b"], ["a_x005F_x0020_b"]]
    assert bf.learn(save_xlsx(rows)).network["size"].states == ("a b", "a_x0020_b", "big")


def test_openpyxl_is_not_heard():
    book = openpyxl.load_workbook(save_xlsx(SHOP))
    book.active.add_data_validation(DataValidation(type="list", formula1='"a,b"', sqref="A2"))
    book.save("t.xlsx")
    extension = b'<extLst><ext uri="{CCE6A557-97BC-4b89-ADB6-D9C93CAAB3DF}"/></extLst></worksheet>'
    rewrite("t.xlsx", "xl/worksheets/sheet1.xml", lambda x: x.replace(b"</worksheet>", extension))
    with pytest.warns(UserWarning, match="Data Validation"):
        openpyxl.load_workbook("t.xlsx")
    with warnings.catch_warnings(action="error"):
        assert bf.learn("t.xlsx").rows == 20


def test_a_damaged_workbook_is_an_error_of_ours():
    content = Path(save_xlsx(SHOP * 20)).read_bytes()
    refusals = 0
    for place in range(40, len(content), 97):
        Path("t.xlsx").write_bytes(content[:place] + b"\xff" * 4 + content[place + 4 :])
        try:
            assert quietly(bf.learn, "t.xlsx", structure=[]).rows == 419
        except (bf.DataError, bf.TooLargeError):  # the latter if a size is what was damaged
            refusals += 1
    assert refusals > 10


def test_a_sheet_number_with_too_many_digits_is_refused(burglary):
    bf.sample(burglary, 3, out="rows.xlsx")
    with pytest.raises(bf.DataError, match="there is no sheet"):
        bf.learn("rows.xlsx", sheet="0000000019")


def test_a_row_past_the_last_that_excel_has_is_refused(burglary):
    bf.sample(burglary, 3, out="rows.xlsx")
    with zipfile.ZipFile("rows.xlsx") as whole, zipfile.ZipFile("far.xlsx", "w") as far:
        for name in whole.namelist():
            last = b'<row r="1000000000000"/></sheetData>'
            far.writestr(name, whole.read(name).replace(b"</sheetData>", last))
    with pytest.raises(bf.DataError, match="past Excel's last row"):
        bf.learn("far.xlsx")
