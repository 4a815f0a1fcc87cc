import numpy as np
import openpyxl
import pytest

from distal import DistalError
from distal.io import read_table

KNOWN = ("monkey", "rt", "time")
CLEAN = "monkey,rt\n1,0.355\n1,1.5\n2,12\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, KNOWN)

    return read


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces": "monkey  rt (s)\n 1  0.355\n 1  1.5\n 2  12\n",
    "title": "Session 3, day 2\nMonkey,7\n,\n" + CLEAN,
    "comments": "# rig; 2\n% more\n" + CLEAN + "\n  \n,\n",
    "header in a comment": "# monkey rt\n1.000e+00 3.55e-01\n1.000e+00 1.5\n2.000e+00 12\n",
    "case and order": "RT , Monkey,\n0.355, 1.0,\n1.5, 1,\n12, 2,\n",
    "units": "sep=,\nmonkey,rt\n-,s\n1,0.355\n1,1.5\n2,12\n",
    "quotes": '"monkey","rt",note\n"1","0,355","a,\nb"\n1,"1,5"\n2,12,\n',
    "a cell of several lines": 'note,monkey,rt\n"a;\n#b {c;\td}",1,0.355\n,1,1.5\n,2,12\n',
    "a very long cell": f"note,monkey,rt\n{'x' * 200_000},1,0.355\n,1,1.5\n,2,12\n",
    "a quote in a comment": '# a,"b\n' + CLEAN,
    "colours": "ink,monkey,rt\n#FF0000,1,0.355\n#00ff00,1,1.5\nred,2,12\n",
    "a title above a commented header": "Day 2\n#,monkey,rt\n1,1,0.355\n2,1,1.5\n3,2,12\n",
    "a number among the names": "monkey,rt,0\n1,0.355,7\n1,1.5,7\n2,12,7\n",
    "R's row names": '"monkey" "rt"\n"1" 1 0.355\n"2" 1 1.5\n"3" 2 12\n',
    "latin-1 comment": "# in µs\n".encode("latin-1") + CLEAN.encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_file_reads_as_the_clean_one(read, form):
    table = read(SAVED[form])
    assert table.labels(table.require("monkey")) == ["1", "1", "2"]
    assert table.numbers(table.require("reaction time", "rt")).tolist() == [0.355, 1.5, 12]


@pytest.mark.parametrize("head", ["time\n", "Time\ntime (s)\n", "My spikes\n\n", "", "# a, b\n"])
def test_one_column_with_decimal_commas(read, head):
    assert read(head + "0,05\n1,5\n2,25\n").numbers(0).tolist() == [0.05, 1.5, 2.25]


@pytest.mark.parametrize("head", ["rt (ms)", "RT [ms]", "rt_ms", "rt in ms", "rt\nms"])
def test_the_unit_is_kept(read, head):
    table = read(head + "\n355\n")
    assert table.units[table.require("rt")] == "ms"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("monkey,rt\n", "no rows"),
        ("rt\n1\n\nabout 2\n3\n4\n", "line 4, column 'rt'.*'about 2'"),
        ("rt\n1\n#DIV/0!\n", "#DIV/0!"),
        ('rt\n1\n""\n2\n', "line 3 has an empty cell"),
        ("rt\ninf\n", "'inf'"),
        ("rt\n2\n1_0\n", "'1_0'"),
        ("monkey,rt\n1,\n", "empty cell"),
        ("monkey,rt\n1,0,355\n", "line 2 has 3 cells.*decimal"),
        ('monkey,rt\n1,"1,234"\n1,987\n', "thousands"),
        ("monkey;rt\n0,5;1.234\n0,5;987\n", "thousands"),
        ("1,5\n2,25\n", "decimal comma, or two columns"),
        ("rt,RT (s)\n1,2\n", "2 columns called 'rt'"),
        ("a,b\n1,2\n", "no column called 'rt'.*'a', 'b'"),
        ('monkey,rt\n"1,2\n3,4\n5,6\n', "quote"),
        (CLEAN.encode("utf-16"), "UTF-16"),
    ],
)
def test_a_refusal_names_the_cause(read, content, message):
    with pytest.raises(DistalError, match=message):
        table = read(content)
        table.numbers(table.require("rt"))


@pytest.mark.parametrize(
    "rows",
    ["time,NA\nspeed,1\n", "time,\nspeed,1\ntime,2\n", "start,\nspeed,1\n", "a,b\nc,d\na,d\n"],
)
def test_a_row_of_data_does_not_take_the_place_of_the_header(read, rows):
    table = read("instruction,level\n" + rows)
    assert (table.names, len(table)) == (("instruction", "level"), rows.count("\n"))


def test_absent_values_on_request(read):
    values = read("monkey,rt\n1,\n1,NaN\n1,n/a\n1,2\n").numbers(1, allow_missing=True)
    np.testing.assert_array_equal(values, [np.nan, np.nan, np.nan, 2])


def test_comments_and_headers_amid_the_data_are_breaks(read):
    assert read("# a\ntime\n1\n2\n# b\n# c\n3\ntime\n4\n# end\n").breaks == [2, 3]


@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize("odd", ["1|2", '"1"|2', "", "|", "# a|b", "monkey|rt", "1|2|", "1|2|3"])
def test_a_line_reads_the_same_deep_in_a_long_file(read, separator, odd):
    def outcome(before):
        lines = ["monkey|rt", *["7|8.5"] * before, odd, *["9|0.5"] * 600]
        try:
            table = read("\n".join(lines).replace("|", separator))
        except DistalError as error:
            return str(error).replace(f"line {before + 2}", "the line")
        shifted = [[n - before for n in own] for own in (table.lines[before:], table.breaks)]
        return shifted, [cells[before:] for cells in table.columns]

    assert outcome(600) == outcome(3)


def test_workbook(tmp_path):
    rows = [["Session"], [], [None, "Monkey", "RT"], [None, 1, 0.355], [], [None, 2, "1,5"]]
    path = workbook(tmp_path / "a.XLSX", notes=[["rig", 3]], trials=rows)
    table = read_table(path, KNOWN)
    assert table.numbers(table.require("rt")).tolist() == [0.355, 1.5]
    assert table.lines == [4, 6]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["rt"], [1], [None], [3]], "line 3 has an empty cell"),
        ([["rt"], [1], ["=A2+1"], [3]], "line 3.*'=A2\\+1', a formula"),
        ([["rt"], [1], [2], ["=A3+1"]], "line 4.*a formula"),
        ([["monkey", "rt"], [1, 1], [None, None], [1, "=B2"]], "line 4.*a formula"),
    ],
)
def test_a_workbook_loses_no_value_in_silence(tmp_path, rows, message):
    with pytest.raises(DistalError, match=message):
        table = read_table(workbook(tmp_path / "a.xlsx", one=rows), KNOWN)
        table.numbers(table.require("rt"), allow_missing=True)


def test_several_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", one=[["rt"], [1]], two=[["rt"], [2]])
    with pytest.raises(DistalError, match="'one', 'two'"):
        read_table(path, KNOWN)
    assert read_table(path, KNOWN, sheet="two").numbers(0).tolist() == [2]


def test_unreadable_files(tmp_path):
    (tmp_path / "a.xlsx").write_text(CLEAN)
    with pytest.raises(DistalError, match="xlsx workbook"):
        read_table(tmp_path / "a.xlsx")
    with pytest.raises(DistalError, match="Cannot read"):
        read_table(tmp_path / "absent.csv")
