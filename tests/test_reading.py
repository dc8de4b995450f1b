import gzip

import numpy as np
import pandas as pd
import pytest

from causalci import DataWarning, InputError, Table, read_table

CLEAN = """dose,age,group,ill
0.5,34,None,true
1200.25,51,Zürich,false
,29,None,true
-3.0,44,b,false
"""
LINES = CLEAN.splitlines()
EXPECTED = pd.DataFrame(
    {
        "dose": [0.5, 1200.25, np.nan, -3],
        "age": [34, 51, 29, 44],
        "group": pd.Categorical(["None", "Zürich", "None", "b"]),
        "ill": [True, False, True, False],
    }
)
LONG = "a,b,c\n" + "0.5,1.5,2.5\n" * 300  # longer than the part that settles the layout


def with_row_names(first):
    return "\n".join([first + LINES[0], *(f'"{i}",{line}' for i, line in enumerate(LINES[1:]))])


def gap(marker):
    return CLEAN.replace("\n,", f"\n{marker},")


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return read


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "whitespace": " " + gap("*").replace(",", "   ").replace("\n", " \n "),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "grouped": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "quoted thousands": CLEAN.replace("1200.25", '"$1,200.25"'),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n" + CLEAN.replace("true\n", "true\n\n,,,\n  \n"),
    "title": "Trial results\nSaved: May 3, 2024\n\n" + CLEAN,
    "padded title": "Trial results,,,\n,,,\n" + CLEAN,
    "comment": "# one, two, three, four\n" + CLEAN,
    "numpy header": "# " + CLEAN,
    "padding": CLEAN.replace(",", " , "),
    "margins": "".join(f",{line},\n" for line in LINES),
    "trailing commas": CLEAN.replace("e\n", "e,\n"),
    "R table": with_row_names(""),
    "R csv": with_row_names('"",'),
    "pandas twice": with_row_names("Unnamed: 0,"),
    "R logical": CLEAN.replace("true", "T").replace("false", "F"),
    **{f"missing {marker}": gap(marker) for marker in ("*", "?", "NA", " ? ", ".", "-", "null")},
}


@pytest.mark.parametrize("name", SAME)
def test_files_as_people_save_them(read, name):
    pd.testing.assert_frame_equal(read(SAME[name]), EXPECTED, check_dtype=name != "empty rows")


def test_a_separator_inside_the_cells_does_not_mislead(read):
    assert read("tags,x\na;b,1\nc;d,5\na;b,2\n")["x"].tolist() == [1, 5, 2]
    assert read('x,y\n"1,5",2\n"2,25",7\n')["x"].tolist() == [1.5, 2.25]


@pytest.mark.parametrize(
    ("content", "message", "fix"),
    [
        ("1.5,2\n3.5,4\n5.5,7\n", "Line 1 looks like data", {"header": False}),
        ("a,x\nb,y\na,x\n", "Line 1 looks like data", {"header": False}),
        ("site,1990,2000\na,1.5,2.5\nb,2,3\n", "looks like data", {"header": True}),
        ('a,b\n"1,234",1\n"2,500",7\n', "'a', line 2, holds '1,234'.*decimal", {"decimal": "."}),
        ("a;b\n1.234;1\n950;7\n", "'1.234'.*decimal", {"decimal": ","}),
        ("a,a,b,c\n1,2,3,4\n", "Duplicate column names: 'a'", {"drop": "a"}),
        ("a,,b\n1,2.5,3\n", "no name for 'unnamed column 2'", {"columns": ["a", "b"]}),
        (LONG + "1,oops,3\n", "'b', line 302, holds 'oops'", {"missing": ["oops"]}),
        ("a,b\n0,1\n1,2\n3+,5\n", "'a', line 4, holds '3\\+'", {"categorical": "a"}),
        ("a,b\n" + "".join(f"{i} kg,1\n" for i in range(20)), "'0 kg'", {"drop": [0]}),
        ("a,b\n<0.1,1\n<0.1,2\n0.7,5\n", "'a', line 2, holds '<0.1'", {"missing": "<0.1"}),
        (CLEAN.encode("cp1252"), "Line 3 is not UTF-8", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "not UTF-8", {"encoding": "utf-16"}),
        ("My,own,title\n" + LONG, "line 2, holds 'a'", {"skip": 1}),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 has 2 cells", None),
        (LONG + "1,2\n", "Line 302 has 2 cells", None),
        (LONG + "1,2,3,4\n", "Line 302 has 4 cells", None),
        (LONG + '1,2,"3\n', "quote", None),
        ("a;b\n1,5;2\n2.5;3\n", "decimal mark", None),
        ("g,x\na,1\nb,2\nTotal,3\n", "summary", None),
        ("a,b\n", "no rows", None),
        ("", "empty", None),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_doubt_is_an_error_that_names_the_fix(read, content, message, fix):
    with pytest.raises(InputError, match=rf"data\.csv: .*{message}"):
        read(content)
    if fix:
        assert len(read(content, **fix))


def test_the_decimal_option_decides(read):
    assert read("a;b\n1,234;1\n", decimal=",")["a"][0] == 1.234
    assert read("a;b\n1,234;1\n", decimal=".")["a"][0] == 1234
    assert read("a;b\n1,234;0,5\n")["a"][0] == 1.234
    assert read("a,b\n12.5%,1\n")["a"][0] == 0.125


def test_columns_are_chosen_and_overridden(read):
    frame = read(CLEAN, columns=["ill", "age"], categorical="age", continuous=["ill"])
    assert frame.dtypes.astype(str).to_dict() == {"ill": "float64", "age": "category"}
    assert Table(frame).levels.tolist() == [4, 0]
    for options, message in [
        ({"drop": ["agee"]}, "Did you mean 'age'"),
        ({"continuous": ["group"]}, "line 2, holds 'None'"),
        ({"continuous": "age", "categorical": "age"}, "both"),
        ({"sep": "::"}, "sep"),
    ]:
        with pytest.raises(InputError, match=message):
            read(CLEAN, **options)


def test_a_row_number_is_never_silently_a_variable(read):
    rows = "".join(f"{i},{i % 3},{i % 2}\n" for i in range(1, 20))
    with pytest.warns(DataWarning, match="'patient_id' numbers the rows"):
        assert list(read("patient_id,a,b\n" + rows)) == ["a", "b"]
    with pytest.warns(DataWarning, match="'day' numbers the rows"):
        assert list(read("day,a,b\n" + rows)) == ["day", "a", "b"]
    assert list(read("id,a,b\n" + rows, continuous="id")) == ["id", "a", "b"]


def test_dates_do_not_pass_as_categories(read):
    with pytest.raises(InputError, match="'when' holds dates"):
        Table(read("when,x\n2024-01-05,1\n2024-02-05,4\n2024-03-05,2\n"))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_workbooks_parquet_and_gzip(read, tmp_path):
    book, parquet = tmp_path / "data.xlsx", tmp_path / "data.parquet"
    with pd.ExcelWriter(book) as writer:
        pd.DataFrame({"Notes": ["none"]}).to_excel(writer, sheet_name="notes", index=False)
        EXPECTED.to_excel(writer, sheet_name="trial", startrow=2, startcol=1)
        writer.sheets["trial"]["A1"] = "Trial results"
    EXPECTED.astype({"group": object}).set_axis([7, 3, 9, 1]).to_parquet(parquet)
    zipped = read(gzip.compress(CLEAN.encode()), "data.csv.gz")
    for frame in read_table(book), read_table(parquet), zipped:
        pd.testing.assert_frame_equal(frame, EXPECTED)
    assert read_table(parquet, missing=[51])["age"].isna().tolist() == [False, True, False, False]
    with pd.ExcelWriter(book, mode="a") as writer:
        EXPECTED[:2].to_excel(writer, sheet_name="pilot")
    with pytest.raises(InputError, match="several sheets: 'trial', 'pilot'"):
        read_table(book)
    assert len(read_table(book, sheet="pilot")) == 2
    for name in "bad.xlsx", "bad.parquet":
        with pytest.raises(InputError, match=f"{name}: It is not a readable"):
            read(CLEAN, name)
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.filterwarnings("error")
def test_public_tables_match_a_reader_told_their_layout(data_dir):
    others = ("knowledge", "readme", "graph", "stable")
    paths = [p for p in data_dir.glob("**/*.txt") if not any(word in p.name for word in others)]
    assert len(paths) > 10
    for path in [*paths, data_dir / "prostate" / "prostate.data"]:
        truths = {"true_values": ["T"], "false_values": ["F"]} if path.suffix == ".data" else {}
        expected = pd.read_csv(path, sep=r"\s+", **truths).reset_index(drop=True)
        text = [name for name, dtype in expected.dtypes.items() if dtype.kind == "O"]
        expected = expected.astype(dict.fromkeys(text, "category"))
        pd.testing.assert_frame_equal(read_table(path), expected)


def test_a_long_file_has_one_type_a_column(tmp_path):
    file = tmp_path / "long.csv"
    file.write_text("code,dose\n" + "01,0.125000000\n" * 400_000 + "x,2\n")
    codes = read_table(file, categorical=["code"]).code
    assert codes.value_counts().to_dict() == {"01": 400_000, "x": 1}


def test_a_row_of_dashes_is_no_observation(tmp_path):
    (tmp_path / "data.csv").write_text("group,size\n,-\na,1.5\nb,2.5\n")
    assert read_table(tmp_path / "data.csv")["size"].tolist() == [1.5, 2.5]
