"""Files of SAS, SPSS and Stata."""

import datetime
import gzip
import sys
from functools import partial

import pandas as pd
import pyreadstat
import pytest

from glim_rs import GlimError, GlimWarning, read_table

pytestmark = pytest.mark.filterwarnings("error::glim_rs.GlimWarning")

COLUMNS = {
    "AGE": [34, None, 0, 45],
    "DEBT": [0.5, 1200.25, None, -3.0],
    "HOME": ["own", None, "rent", "own"],
    "OPENED": [datetime.date(2024, 1, day) for day in (1, 2, 3, 31)],
}
WRITERS = {
    "t.sav": pyreadstat.write_sav,
    "t.zsav": partial(pyreadstat.write_sav, compress=True),
    "t.por": pyreadstat.write_por,
    "t.dta": pyreadstat.write_dta,
    "T.XPT": pyreadstat.write_xport,
    "pandas.dta": lambda frame, path: frame.to_stata(path, write_index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_whole_compressed_and_cut_short(tmp_path, name):
    columns = {k: v for k, v in COLUMNS.items() if k != "OPENED" or name != "pandas.dta"}
    path, packed = tmp_path / name, tmp_path / f"{name}.gz"
    WRITERS[name](pd.DataFrame(columns), str(path))
    packed.write_bytes(gzip.compress(path.read_bytes()))
    for file in (path, packed):
        table = read_table(file)
        assert table.to_dict(as_series=False) == columns
        assert table["AGE"].dtype.is_integer()
    path.write_bytes(path.read_bytes()[:210])
    with pytest.raises(GlimError, match=f"{name}: .*cut short"):
        read_table(path)


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_are_read_on_request(tmp_path, kind):
    path = tmp_path / f"t.{kind}"
    frame = pd.DataFrame({"home": [1, 2, 3, 1], "branch": [7.0, 8.5, None, 7.0]})
    labels = {"home": {1: "own", 2: "rent"}}
    getattr(pyreadstat, f"write_{kind}")(frame, str(path), variable_value_labels=labels)
    with pytest.warns(GlimWarning, match=r"value labels of 'home'.*text=\['home'\]"):
        assert read_table(path)["home"].to_list() == [1, 2, 3, 1]
    assert read_table(path, text=["home", "branch"]).to_dict(as_series=False) == {
        "home": ["own", "rent", "3", "own"],
        "branch": ["7", "8.5", None, "7"],
    }


def test_declared_missing_values_are_gaps(tmp_path):
    frame = pd.DataFrame({"age": [30, -9, -7]})
    pyreadstat.write_sav(frame, str(tmp_path / "t.sav"), missing_ranges={"age": [-9]})
    assert read_table(tmp_path / "t.sav", missing=["-7"])["age"].to_list() == [30, None, None]


def test_a_damaged_sas_file_and_a_missing_extra(tmp_path, monkeypatch):
    (tmp_path / "t.sas7bdat").write_text("a,b\n1,2\n")
    with pytest.raises(GlimError, match="cannot be read as a SAS"):
        read_table(tmp_path / "t.sas7bdat")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(ImportError, match=r"pip install .*\[stats\]"):
        read_table(tmp_path / "t.sas7bdat")
