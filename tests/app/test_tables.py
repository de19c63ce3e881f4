import csv
import io
import json

import pytest

from noisespace.app.tables import Format, check_table, save_table, write_table

COLUMNS = ("name", "size")


def written(rows, format):
    stream = io.StringIO()
    write_table(stream, COLUMNS, rows, format)
    return stream.getvalue()


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1"])
def test_text_is_no_formula_in_csv_and_numbers_stay_numbers(text):
    assert list(csv.reader(io.StringIO(written([(text, -3)], Format.CSV))))[1] == [f"'{text}", "-3"]


@pytest.mark.parametrize("format", list(Format))
def test_text_cannot_steer_a_terminal(format):
    assert written([("a\x1b[2J\r\n\udcff\u202e", 1)], format).replace("\n", "").isprintable()


def test_json_is_strict_and_keeps_text_as_it_is():
    assert json.loads(written([("=é\n", float("nan"))], Format.JSON)) == [{"name": "=é\n", "size": None}]
    assert json.loads(written([], Format.JSON)) == []


def test_a_table_aligns_text_left_and_numbers_right():
    assert written([("a", 1), ("longer", None)], Format.TABLE) == "name    size\na          1\nlonger\n"


@pytest.mark.parametrize("name", ["table.csv", "table.json"])
@pytest.mark.parametrize("rows", [[], [("a", 1)]])
def test_only_an_earlier_table_is_replaced(tmp_path, name, rows):
    path = tmp_path / name
    save_table(path, COLUMNS, rows)
    check_table(path, COLUMNS, inputs=[], force=False)
    for foreign in ("[\n", "[\n1]", "name,size,my own notes\n"):
        path.write_text(foreign)
        with pytest.raises(FileExistsError, match="--force"):
            check_table(path, COLUMNS, inputs=[], force=False)
