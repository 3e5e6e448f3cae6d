"""Sample sheets as people save them."""

import pytest

from sc_topo._io.sheet import read_sheet

SHEET = "path,group\n#1 a.cool,NA\nb.cool,treated\n"


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        "\ufeffMy study;\r\n;\r\n" + SHEET.replace(",", ";").replace("\n", "\r\n"),
        "# a remark\n" + SHEET.replace(",", "\t") + "# another\n",
        SHEET.replace(",", ", ").replace("\n", ",\n"),
    ],
)
def test_habits(tmp_path, text):
    (tmp_path / "sheet.txt").write_bytes(text.encode())
    assert read_sheet(tmp_path / "sheet.txt").to_dict("list") == {
        "path": ["#1 a.cool", "b.cool"],
        "group": ["NA", "treated"],
    }
