"""Tables that could be misread, and what a later table inherits from the first."""

import datetime as dt
import tracemalloc
from dataclasses import asdict

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skfairgraph import GraphLinearClassifier, load_model, save_model
from skfairgraph.datasets import read_graph
from skfairgraph.exceptions import TableError, TableWarning

pytestmark = pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.TableWarning")

ROLES = {"label": "y", "sensitive": "s"}
MARCH_14 = 44269  # of 2021, as a spreadsheet counts days


def frame(**columns):
    n_rows = len(next(iter(columns.values())))
    roles = {"s": np.resize(list("fm"), n_rows), "y": np.resize([0, 1, 1, 0], n_rows)}
    return pd.DataFrame({**columns, **{k: v for k, v in roles.items() if k not in columns}})


def features(data):
    graph = data.graph.whole
    return dict(zip(graph.feature_names, graph.X.T.tolist(), strict=True))


@pytest.fixture
def file(tmp_path):
    """A file of these columns, or of this text."""

    def write(text=None, sep=",", saved_as="utf-8", **columns):
        text = frame(**columns).to_csv(index=False, sep=sep) if text is None else text
        (tmp_path / "t.csv").write_text(text, saved_as)
        return tmp_path / "t.csv"

    return write


WRITERS = {
    "pandas.csv": pd.DataFrame.to_csv,
    "pandas.csv.gz": pd.DataFrame.to_csv,
    "pandas.csv.zip": pd.DataFrame.to_csv,
    "pandas.xlsx": pd.DataFrame.to_excel,
    "openpyxl.xlsx": lambda table, path: table.to_excel(path, engine="openpyxl"),
    "pandas.parquet": pd.DataFrame.to_parquet,
    "pandas.feather": pd.DataFrame.to_feather,
    "pandas.json": lambda table, path: table.to_json(path, date_format="iso"),
    "split.json": lambda table, path: table.to_json(path, orient="split", date_format="iso"),
    "table.json": lambda table, path: table.to_json(path, orient="table"),
    "polars.csv": lambda table, path: pl.from_pandas(table).write_csv(path),
    "polars.xlsx": lambda table, path: pl.from_pandas(table).write_excel(path),
    "polars.parquet": lambda table, path: pl.from_pandas(table).write_parquet(path),
    "polars.arrow": lambda table, path: pl.from_pandas(table).write_ipc(path),
    "polars.json": lambda table, path: pl.from_pandas(table).write_json(path),
    "polars.ndjson": lambda table, path: pl.from_pandas(table).write_ndjson(path),
}
OBJECTS = {
    "polars": pl.from_pandas,
    "lazy polars": lambda table: pl.from_pandas(table).lazy(),
    "Arrow": pa.Table.from_pandas,
    "nullable pandas": pd.DataFrame.convert_dtypes,
}


@pytest.mark.parametrize("name", [*WRITERS, *OBJECTS])
def test_what_pandas_and_polars_write(tmp_path, name):
    table = frame(
        pay=[1.234, None, 3.5, 1e-7],
        job=["a, b", 'the "c"', None, "a, b"],
        owns=[True, False, True, True],
        born=pd.to_datetime(["2021-03-14", "2021-03-15", "2021-03-16", "2021-03-17"]),
    )
    if name in WRITERS:
        WRITERS[name](table, tmp_path / name)
    data = read_graph(OBJECTS[name](table) if name in OBJECTS else tmp_path / name, **ROLES)
    assert features(data) == {
        "pay": [1.234, 1.234, 3.5, 1e-7],
        "pay (empty)": [0, 1, 0, 0],
        "job=a, b": [1, 0, 0, 1],
        'job=the "c"': [0, 1, 0, 0],
        "job (empty)": [0, 0, 1, 0],
        "owns": [1, 0, 1, 1],
        "born": [MARCH_14 + n for n in range(4)],
    }
    assert (data.target.tolist(), data.empty_cells.tolist()) == ([0, 1, 1, 0], [0, 1, 1, 0])


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("rows", [[2], [2, 5]], ids=["one", "two"])
def test_a_stray_quote_is_named(file, rows, place):
    lines = [["f", "0"], ["m", "1"]] * 4
    lines = [
        [*row[:place], '"urgent' if n in rows else "ok", *row[place:]]
        for n, row in enumerate(lines)
    ]
    header = [*"sy"[:place], "note", *"sy"[place:]]
    with pytest.raises(ValueError, match=r"row 4.*quote"):
        read_graph(file("".join(",".join(row) + "\n" for row in [header, *lines])), **ROLES)


def test_quotes_that_are_no_mistake(file):
    data = read_graph(file('note,s,y\n"two\nlines",f,0\n5\'11",m,1\n'), **ROLES)
    assert list(features(data)) == ["note=5'11\"", "note=two lines"]


def test_the_decimal_mark_is_remembered(file):
    path = file(sep="\t", pay=["45.000", "52.500", "9.000", "120.000"])
    first = read_graph(path, decimal=",", **ROLES)
    assert features(first)["pay"] == [45_000, 52_500, 9_000, 120_000]
    assert features(read_graph(path, encoder=first.encoder)) == features(first)
    assert features(read_graph(file(pay=[45.5, 1]), encoder=first.encoder))["pay"] == [45.5, 1]


@pytest.mark.parametrize(
    ("saved_as", "stated"),
    [
        ("utf-8", None),
        ("utf-8-sig", "utf-8-sig"),
        ("utf-8", "utf-8-sig"),
        ("cp1252", None),
        ("cp850", "cp850"),
        ("utf-16-le", "utf-16-le"),
    ],
)
def test_accents_survive(file, saved_as, stated):
    path = file(saved_as=saved_as, season=["ÉTÉ", "HIVER", "Genève", "café"] * 250)
    first = read_graph(path, encoding=stated, **ROLES)
    assert list(features(first)) == [
        f"season={each}" for each in ["café", "genève", "hiver", "été"]
    ]
    assert features(read_graph(path, encoder=first.encoder)) == features(first)


def workbook(path, rows, change=lambda book: None):
    book = openpyxl.Workbook()
    for row in [["x", "s", "y"], *rows]:
        book.active.append(row)
    change(book)
    book.save(path)
    return path


def test_a_sheets_numbers_keep_their_type(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [[1.234, "f", 0], ["2,5", "m", 1], ["1.000", "f", 1]])
    assert features(read_graph(path, decimal=",", **ROLES))["x"] == [1.234, 2.5, 1000]


def test_which_sheet_is_read(tmp_path):
    def add_copy(state):
        def change(book):
            sheet = book.create_sheet("Old", 0)
            for row in [["x", "s", "y"], [8, "f", 0], [9, "m", 1], [7, "m", 1]]:
                sheet.append(row)
            sheet.sheet_state, book.active = state, 1

        return workbook(tmp_path / "t.xlsx", [[1, "f", 0], [2, "m", 1]], change)

    assert features(read_graph(add_copy("hidden"), **ROLES))["x"] == [1, 2]
    with pytest.raises(ValueError, match="sheet='Old'"):
        read_graph(add_copy("visible"), **ROLES)
    assert features(read_graph(add_copy("visible"), sheet="Old", **ROLES))["x"] == [8, 9, 7]


def test_a_formula_without_a_value_is_named(tmp_path):
    rows, path = [[1, "f", 0], ["=A2*2", "m", 1]], tmp_path / "t.xlsx"
    message = r"row 3, column 'x': '=A2\*2' is a formula without a value"
    with pytest.raises(ValueError, match=message):
        read_graph(workbook(path, rows), **ROLES)
    with xlsxwriter.Workbook(path) as book:  # it writes 0 for the value
        sheet = book.add_worksheet()
        for number, row in enumerate([["x", "s", "y"], *rows]):
            sheet.write_row(number, 0, row)
    with pytest.raises(ValueError, match=message):
        read_graph(path, **ROLES)


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    rows = [[1, "f", 0], [2, None, 1], [3, "m", 1]]
    path = workbook(tmp_path / "t.xlsx", rows, lambda book: book.active.merge_cells("B2:B3"))
    assert read_graph(path, **ROLES).graph.s.tolist() == ["f", "f", "m"]


def test_na_as_a_region(file):
    regions = ["NA", "EU", "EU", "APAC"]
    assert read_graph(frame(x=range(4), s=regions), **ROLES).graph.s.tolist() == regions
    assert features(read_graph(file(region=regions), **ROLES))["region=na"] == [1, 0, 0, 0]
    path = file(x=range(4), s=regions)
    with pytest.raises(ValueError, match="'NA' could be a value or an empty cell"):
        read_graph(path, **ROLES)
    first = read_graph(path, missing=[], **ROLES)
    assert read_graph(path, encoder=first.encoder).graph.s.tolist() == regions
    assert read_graph(path, missing="NA", **ROLES).graph.groups.known.tolist() == [0, 1, 1, 1]


def test_missing_names_a_number_too(file):
    data = read_graph(
        file(x=[1, -999, 3, 5], c=["a", "b", "n.k.", "a"]), missing=[-999, "n.k."], **ROLES
    )
    assert (features(data)["x (empty)"], features(data)["c (empty)"]) == (
        [0, 1, 0, 0],
        [0, 0, 1, 0],
    )


def test_columns_that_have_become_blank_are_refused():
    table = frame(a=range(40), b=["p", "q"] * 20, c=range(40), rare=[1] * 4 + [None] * 36)
    encoder, blank = read_graph(table, **ROLES).encoder, table.assign(a=None, b=None, rare=None)
    with pytest.raises(ValueError, match=r"columns 'a', 'b' are blank.*allow_empty=True"):
        read_graph(blank, encoder=encoder)
    assert set(read_graph(blank, encoder=encoder, allow_empty=True).empty_cells) == {3}
    assert read_graph(blank[:1], encoder=encoder).empty_cells.tolist() == [3]  # one person may


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y-%m-%d", "%d-%b-%y"]
)
def test_dates(file, form):
    days = [dt.date(2021, 3, 14) + dt.timedelta(n) for n in (0, 20, 300, -400)]
    first = read_graph(file(day=[each.strftime(form) for each in days]), **ROLES)
    assert features(first) == {"day": [MARCH_14 + n for n in (0, 20, 300, -400)]}
    later = read_graph(file(day=[days[1].strftime(form)]), encoder=first.encoder)  # 3 April
    assert features(later) == {"day": [MARCH_14 + 20]}


def test_a_day_and_month_in_doubt_are_asked_for(file):
    path = file(day=["03/04/2021", "01/02/2021"])
    with pytest.raises(ValueError, match="date_order='dmy' or date_order='mdy'"):
        read_graph(path, **ROLES)
    first = read_graph(path, date_order="mdy", **ROLES)
    assert features(read_graph(path, encoder=first.encoder))["day"][0] == MARCH_14 - 10


def test_postcodes_are_levels(file):
    path = file(area=["02139", "10027"] * 2)
    assert list(features(read_graph(path, **ROLES))) == ["area=02139", "area=10027"]
    assert features(read_graph(path, numeric="area", **ROLES))["area"][:2] == [2139, 10027]


def test_nobodys_own_text_is_kept():
    rng, n_rows = np.random.default_rng(0), 4000
    table = frame(
        name=[f"Person {n}" for n in range(n_rows)],
        email=[f"p{n % 60}@example.org" for n in range(n_rows)],
        school=[f"school {n}" for n in [*range(1075), *rng.integers(0, 200, n_rows - 1075)]],
    )
    with pytest.warns(TableWarning, match="'name' has 4,000 different values.*left out"):
        data = read_graph(table, **ROLES)
    counts = table["school"].value_counts()
    names = [f"school={each}" for each in sorted(counts.index[counts >= 5])]
    assert data.graph.feature_names.tolist() == [*names, "school (other)"]
    assert_array_equal(data.graph.X[:, -1], table["school"].map(counts) < 5)
    stored = str(asdict(data.encoder)).lower()
    assert not [text for text in ("person", "@", "school 1000") if text in stored]
    assert "Left out: 'name', 'email'" in data.summary


def test_a_class_with_one_row_is_set_aside():
    table = frame(x=range(41), y=["yes", "no"] * 20 + ["ask Ann"])
    with pytest.warns(TableWarning, match="'ask Ann' has fewer"):
        data = read_graph(table, **ROLES)
    assert (len(data.graph), len(data.graph.whole)) == (40, 41)
    assert "Ann" not in str(data.encoder)
    assert len(read_graph(table, encoder=data.encoder).target) == 40
    assert len(read_graph(table, min_count=1, **ROLES).target) == 41


def test_a_table_without_a_header(file):
    with pytest.raises(ValueError, match="seems to have no header"):
        read_graph(file("1,f,0\n2,m,1\n"), **ROLES)


def test_a_numeric_attribute_is_cut(file):
    table = frame(age=[39.9, 40, 70, None], x=range(4))
    data = read_graph(table, label="y", sensitive={"age": [40, 65], "s": None})
    by_name = read_graph(table, label="y", sensitive=["age:40,65", "s"])
    assert list(features(data)) == ["x"]
    assert data.graph.groups.known.tolist() == [True, True, True, False]
    for text, group in zip(
        ["age < 40", "age >= 40, < 65", "age >= 65"], data.graph.s, strict=False
    ):
        assert text in group
    for other in (by_name, read_graph(table, encoder=data.encoder)):
        assert other.graph.s[:3].tolist() == data.graph.s[:3].tolist()
    with pytest.raises(ValueError, match="cuts of 'age' must be numbers"):
        read_graph(table, label="y", sensitive={"age": ["old"]})


def test_all_problems_come_at_once(file, tmp_path):
    nodes = file("id,pay,day,s,y\n1,5,01/02/2021,f,0\n2,6O,03/04/2021,m,1\n3,7,05/06/2021,f,1\n")
    (tmp_path / "e.csv").write_text("source,target,weight\n1,2,-1\n8,9,1\n")
    with pytest.raises(TableError) as caught:
        read_graph(nodes, tmp_path / "e.csv", id="id", drop="notes", **ROLES)
    causes = ["no column 'notes'", "'6O'", "date_order", "'-1'", "'8' is not", "'9' is not"]
    for cause, problem in zip(causes, caught.value.problems, strict=True):
        assert cause in problem


def test_the_summary():
    table = frame(id=range(4), pay=[1, 2, None, 4], job=list("abab"), day=["2021-03-14"] * 4)
    edges = pd.DataFrame({"payer": [0, 1], "payee": [1, 2], "weight": [3, 4]})
    assert read_graph(table, edges, **ROLES).summary == [
        "Rows: 4",
        "Links: 2 undirected, from 'payer' to 'payee', weighted by 'weight'",
        "Numbers: 'pay' (25 % empty)",
        "Dates: 'day'",
        "Levels: 'job' (2)",
        "Left out: 'id'",
        "Labels: 0 (2), 1 (2) in 'y'",
        "Groups: f (2), m (2) in 's'",
    ]


def test_very_wide_tables_and_very_long_cells(file):
    wide = read_graph(file(**{f"c{n}": [n, 1] for n in range(5000)}), **ROLES)
    assert wide.graph.X[0].tolist() == list(range(5000))
    long = read_graph(file(x=[1, 2], note=["word, " * 500_000, "short"]), drop="note", **ROLES)
    assert features(long) == {"x": [1, 2]}
    unbroken = read_graph(file(note=["a" * 3_000_000, *["b"] * 99]), **ROLES)
    assert list(features(unbroken)) == ["note=b", "note (other)"]


def test_many_indicators_stay_sparse():
    codes = np.arange(100_000) % 1000
    table = frame(x=codes / 7, school=pd.Series(codes).map("school {:03}".format))
    tracemalloc.start()
    data = read_graph(table, **ROLES)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 100_000 * 1001 / 10
    assert_allclose(data.graph.X @ np.arange(1001), codes + 1)
    few = read_graph(table[:3], encoder=data.encoder).graph.X
    assert sparse.issparse(few)
    assert (few != data.graph.X[:3]).nnz == 0


SPELLINGS = st.fixed_dictionaries(
    {
        "sep": st.sampled_from(",;\t|"),
        "mark": st.sampled_from(".,"),
        "number": st.sampled_from(["{:.3f}", "{:,.0f}", "{:,.2f}", "$ {:,.0f}", "{:.2e}"]),
        "date": st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%Y-%m-%d"]),
        "last_day": st.sampled_from([12, 28]),
        "empty": st.sampled_from(["", "NA", "?", "n.k."]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252", "mac-roman"]),
        "case": st.sampled_from([str.lower, str.upper, " {} ".format]),
        "edge_header": st.booleans(),
    }
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(SPELLINGS, st.integers(0, 999))
def test_whatever_the_spelling_the_training_file_gets_the_predictions_of_fit(
    tmp_path_factory, style, seed
):
    rng, n_rows, folder = np.random.default_rng(seed), 60, tmp_path_factory.mktemp("spelling")
    marks = str.maketrans(".,", style["mark"] + ".,".replace(style["mark"], ""))

    def written(numbers):
        return [style["number"].format(each).translate(marks) for each in numbers]

    pay, weights = (1000.0 * rng.integers(1, 99, n_rows) for _ in range(2))
    days = [
        dt.date(2021, 1 + n % 12, 1 + int(rng.integers(style["last_day"]))) for n in range(n_rows)
    ]
    table = frame(
        id=[f"p{n}" for n in range(n_rows)],
        pay=[style["empty"], *written(pay[1:])],
        day=[each.strftime(style["date"]) for each in days],
        season=[*map(style["case"], rng.choice(["Été", "Hiver"], n_rows - 1)), style["empty"]],
        age=written(rng.integers(18, 70, n_rows)),
    )
    ends = rng.choice(table["id"], (3, n_rows))
    edges = pd.DataFrame(
        {"clerk": ends[0], "payer": ends[1], "payee": ends[2], "sum": written(weights)}
    )
    paths, saving = [folder / "n.csv", folder / "e.csv"], {"sep": style["sep"], "index": False}
    table.to_csv(paths[0], encoding=style["encoding"], **saving)
    edges.to_csv(paths[1], encoding=style["encoding"], header=style["edge_header"], **saving)

    first = read_graph(
        *paths,
        label="y",
        sensitive={"age": [40]},
        id="id",
        **dict(zip(["source", "target", "weight"], [2, 3, 4], strict=True)),
        missing=style["empty"],
        decimal=style["mark"],
        date_order="mdy" if style["date"].startswith("%m") else "dmy",
        encoding=style["encoding"] if style["encoding"] == "mac-roman" else None,
    )
    assert features(first)["pay"][1:] == pay[1:].tolist()
    assert features(first)["day"] == [
        MARCH_14 + (each - dt.date(2021, 3, 14)).days for each in days
    ]
    model = GraphLinearClassifier().fit(first.graph, first.target)
    save_model(folder / "model.skops", model, first.encoder)
    saved = load_model(folder)
    later = read_graph(*paths, encoder=saved.encoder).graph
    assert_array_equal(later.X, first.graph.X)
    assert_array_equal(later.s, first.graph.s)
    assert (later.A != first.graph.A).nnz == 0
    assert_array_equal(saved.model.predict_proba(later), model.predict_proba(first.graph))


def test_yes_and_no_in_several_spellings_are_two_classes():
    first = read_graph(frame(x=range(6), y=["Yes", "No", "Y", "0", "Yes", "No"]), **ROLES)
    assert first.target.tolist() == ["Yes", "No"] * 3
    later = frame(x=range(2), y=[False, True])
    assert read_graph(later, encoder=first.encoder).target.tolist() == ["No", "Yes"]
    numbered = read_graph(frame(x=range(41), y=[0, 1] * 20 + ["pending"]), **ROLES)
    assert numbered.target.tolist() == [0, 1] * 20
    assert read_graph(later, encoder=numbered.encoder).target.tolist() == [0, 1]


def test_a_file_from_another_locale_does_not_inherit_the_decimal_mark(file):
    german = read_graph(file(sep=";", rate=["1,5", "2,25"]), **ROLES).encoder
    english = read_graph(file(rate=[1.5, 2.25]), **ROLES).encoder
    for encoder, sep in [(german, ","), (english, ";")]:
        with pytest.raises(ValueError, match="could have a decimal mark or a thousands mark"):
            read_graph(file(sep=sep, rate=["1.719"]), encoder=encoder)
    assert features(read_graph(file(sep=";", rate=["1.719"]), encoder=german)) == {"rate": [1719]}


@pytest.mark.parametrize(
    ("sep", "cells"), [(",", ["71.500 €", "85.811 €"]), ("\t", ["45.251", "950"])]
)
def test_a_point_that_looks_like_thousands_is_asked_about(file, sep, cells):
    with pytest.raises(ValueError, match="could have a decimal mark or a thousands mark"):
        read_graph(file(sep=sep, pay=cells), **ROLES)


def test_dates_stay_dates_in_a_later_table():
    dates, packed = frame(day=["2021-03-14"] * 2), frame(day=[20210314] * 2)
    encoder = read_graph(dates, **ROLES).encoder
    assert features(read_graph(frame(day=[MARCH_14]), encoder=encoder)) == {"day": [MARCH_14]}
    with pytest.raises(ValueError, match="'20210314' is not a date"):
        read_graph(packed, encoder=encoder)
    with pytest.raises(ValueError, match="had numbers such as 20210314"):
        read_graph(dates, encoder=read_graph(packed, **ROLES).encoder)


def test_levels_survive_another_format(file):
    first = read_graph(file(area=["02139", "10027"] * 2, job=["cook", "N/A"] * 2), **ROLES)
    later = frame(area=[2139, 10027] * 2, job=["cook", "N/A"] * 2)
    assert features(read_graph(later, encoder=first.encoder)) == features(first)


@pytest.mark.parametrize(
    ("below", "n_rows"),
    [
        ("Total (2),3,,\nAverage,1.5,,\n", 2),
        ("Source: payroll,,,\n", 2),
        ("Total,3,1,1\n", 2),
        ("Sum,3,f,1\n", 3),
    ],
)
def test_totals_and_notes_below_the_table(file, below, n_rows):
    data = read_graph(file(f"name,x,s,y\nAnn,1,f,0\nBo,2,m,1\n{below}"), id="name", **ROLES)
    assert len(data.graph.whole) == n_rows


def test_one_persons_numbers_are_left_out():
    table = frame(x=range(99), phone=491700000 + np.arange(99), bonus=[123456] + [None] * 98)
    assert list(features(read_graph(table, **ROLES))) == ["x"]


def test_a_sheets_error_value_is_named(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [[1, "f", 0], ["#DIV/0!", "m", 1], [2, "m", 1]])
    with pytest.raises(ValueError, match="'#DIV/0!' is not a number"):
        read_graph(path, **ROLES)
