"""Files as people save them give the clean file's events, or a message that names the cause."""

import contextlib
import csv
import datetime as dt
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ttt_pp as ttt
from ttt_pp.tables import columns, delimited, sources

CLEAN = {
    "winners": """date,winner,loser
2024-01-05,José Núñez,NA
2024-02-17,None,007
2024-11-30,7,José Núñez
""",
    "sides": """date,home_team,away_team,home_score,away_score
2024-01-05,José Núñez,NA,2.5,1.5
2024-02-17,None,007,0,0
2024-11-30,7,José Núñez,9.25,10
""",
    "participants": """race,date,driver,points
a,2024-01-05,José Núñez,2.5
a,2024-01-05,NA,1
a,2024-01-05,None,1
b,2024-02-17,007,10
b,2024-02-17,7,9.25
""",
}


def events(source, **options):
    return sorted(
        (event.time, [team[0].key for team in event.teams], event.outcome.values)
        for event in ttt.read_history(source, **options).events()
    )


def dated(pattern):
    def respell(text):
        for day in ("2024-01-05", "2024-02-17", "2024-11-30"):
            text = text.replace(day, dt.date.fromisoformat(day).strftime(pattern))
        return text

    return respell


def by_line(change):
    return lambda text: "\n".join(change(text.splitlines())) + "\n"


def all_quoted(text):
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(csv.reader(io.StringIO(text)))
    return out.getvalue()


FORMS = {
    "semicolons and decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "tabs": lambda t: t.replace(",", "\t"),
    "pipes": lambda t: t.replace(",", "|"),
    "quoted": all_quoted,
    "quoted after spaces": lambda t: all_quoted(t).replace('","', '", "'),
    "bom": lambda t: all_quoted(t).encode("utf-8-sig"),
    "windows-1252": lambda t: t.encode("cp1252"),
    "utf-16": lambda t: t.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": lambda t: ("\ufeff" + t).encode("utf-16-be"),
    "crlf": lambda t: t.replace("\n", "\r\n"),
    "cr": lambda t: t.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "empty rows": lambda t: "\n" + t.replace("\n", "\n\n  \n,,\n"),
    "title": lambda t: 'Winners, losers; "and more\n\n,,,\n' + t,
    "sep line": lambda t: "sep=;\n" + t.replace(",", ";"),
    "spaces": lambda t: t.replace(",", " , ").replace("\n", " \n "),
    "nul padding": lambda t: t.replace("NA,", "NA\0,").replace("NA\n", "NA\0\n"),
    "no-break spaces": lambda t: t.replace(" ", "\xa0"),
    "decomposed accents": lambda t: t.replace("é", "e\u0301"),
    "full-width digits": lambda t: t.replace("2.5", "２．５"),
    "upper-case header": by_line(lambda lines: [lines[0].upper(), *lines[1:]]),
    "reversed rows": by_line(lambda lines: [lines[0], *lines[:0:-1]]),
    "repeated header": by_line(lambda lines: [*lines[:2], lines[0], *lines[2:]]),
    "trailing commas": by_line(lambda lines: [lines[0], lines[1] + ",,", *lines[2:]]),
    "index and notes": by_line(lambda lines: [f',{line},"a\nb"' for line in lines]),
    "compact dates": dated("%Y%m%d"),
    "day first": dated("%d.%m.%Y"),
    "month first": dated("%m/%d/%Y"),
    "slashes": dated("%Y/%m/%d"),
    "month names": dated('"%B %d, %Y"'),
    "short month names": dated("%d-%b-%y"),
    "midnights": dated("%Y-%m-%dT00:00:00"),
}


@pytest.fixture(params=CLEAN)
def clean(request):
    return CLEAN[request.param]


def test_names_and_numbers_of_the_clean_file():
    assert events(io.StringIO(CLEAN["sides"]), outcome="scores") == [
        (dt.date(2024, 1, 5), ["José Núñez", "NA"], (2.5, 1.5)),
        (dt.date(2024, 2, 17), ["None", "007"], (0, 0)),
        (dt.date(2024, 11, 30), ["7", "José Núñez"], (9.25, 10)),
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(clean, form):
    saved = FORMS[form](clean)
    options = {} if "winner" in clean else {"outcome": "scores"}
    stream = io.BytesIO(saved if isinstance(saved, bytes) else saved.encode())
    assert events(stream, **options) == events(io.StringIO(clean), **options)


def typed(clean):
    names = dict.fromkeys(("winner", "loser", "home_team", "away_team", "driver"), str)
    return pd.read_csv(io.StringIO(clean), dtype=names, keep_default_na=False, parse_dates=["date"])


def workbook(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Our club"]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, sheet_name="Games", startrow=2, startcol=1, index=False)


WRITERS = {
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "TSV.GZ": lambda frame, path: frame.to_csv(path, sep="\t", compression="gzip"),
    "jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": workbook,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_clean_result(clean, suffix, tmp_path):
    path = tmp_path / f"results.{suffix}"
    WRITERS[suffix](typed(clean), path)
    assert events(path) == events(io.StringIO(clean))
    assert events(io.BytesIO(path.read_bytes()), format=suffix) == events(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ttt.InvalidParameter, match=r"cannot be read|not a whole JSON object"):
        events(path)


def test_frames_give_the_clean_result(clean):
    polars = pytest.importorskip("polars")
    frame, expected = typed(clean), events(io.StringIO(clean))
    frame["date"] = frame["date"].dt.date
    assert events(frame) == events(frame.astype("category").set_index("date")) == expected
    other = polars.from_pandas(frame)
    assert events(other) == expected
    assert events(other.cast({polars.String: polars.Categorical})) == expected


def test_frames_keep_their_kinds_of_key_and_time():
    times = pd.to_datetime(["2024-01-05 12:00", "2024-07-06 00:00"]).tz_localize("Europe/Oslo")
    frame = pd.DataFrame({"time": times, "winner": [1, 2], "winner2": [None, 3], "loser": [2, 1]})
    history = ttt.read_history(frame)
    assert history.competitors == (1, 2, 3)
    assert [event.time for event in history.events()] == list(times)
    months = ttt.read_history(frame.assign(time=pd.period_range("2020-01", periods=2, freq="M")))
    assert [event.time.month for event in months.events()] == [1, 2]
    mixed = frame.assign(loser=["x", 1])
    assert ttt.read_history(mixed).competitors == ("1", "2", "3", "x")


DAY, EVENING = dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 18)


@pytest.fixture(params=["object", "category", "dict", "polars"])
def holding(request):
    """Make a source whose columns hold Python's objects."""

    def source(**cells):
        cells = {"time": [1, 2], "winner": ["a", "a"], "loser": ["b", "b"]} | cells
        if request.param == "polars":
            polars = pytest.importorskip("polars")
            return polars.DataFrame(cells, schema=dict.fromkeys(cells, polars.Object))
        if request.param == "dict":
            return cells
        if request.param == "category":
            for name, values in cells.items():
                distinct = pd.Index(dict.fromkeys(values), dtype=object, tupleize_cols=False)
                cells[name] = pd.Categorical.from_codes([0, len(distinct) - 1], distinct)
        return pd.DataFrame(cells, dtype=request.param)

    return source


@pytest.mark.parametrize(
    "cells",
    [[DAY, EVENING], [DAY, pd.Timestamp(EVENING)], [np.datetime64(DAY), np.datetime64(EVENING)]],
)
def test_dates_among_datetimes_are_midnights(holding, cells):
    assert [time for time, *_ in events(holding(time=cells))] == [dt.datetime(2024, 1, 1), EVENING]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([DAY, 45293], "row 1, column 'time': '45293' is not a date"),
        ([EVENING, 1.5], "row 1, column 'time': '1.5' is not a date"),
        ([EVENING, EVENING.replace(tzinfo=dt.UTC)], "row 0.*'2024-01-01T18:00:00' has no time z"),
        ([EVENING.replace(tzinfo=dt.UTC), EVENING], "row 1.*'2024-01-01T18:00:00' has no time z"),
        ([DAY, EVENING.replace(tzinfo=dt.UTC)], "row 0.*'2024-01-01' has no time zone"),
        ([dt.timedelta(1), dt.timedelta(2)], "row 0.*'1 day.*is not a date or a number"),
        ([1.5, True], "column 'time'"),
    ],
)
def test_times_of_several_kinds_are_refused(holding, cells, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        ttt.read_history(holding(time=cells))


def test_objects_that_go_together_keep_their_values(holding):
    oslo, lima = pd.Timestamp(EVENING, tz="Europe/Oslo"), pd.Timestamp(EVENING, tz="America/Lima")
    found = [time for time, *_ in events(holding(time=[oslo.to_pydatetime(), lima]))]
    assert found == [oslo, lima] and str(found[1].tzinfo) == "Europe/Oslo"
    assert ttt.read_history(holding(winner=[1, 2.0], loser=[3, 4])).competitors == (1, 2, 3, 4)
    assert "45293" in ttt.read_history(holding(winner=[DAY, 45293]))


@pytest.mark.parametrize(
    "key", ["a\ud800", "\udc00", ("c", "d\udfff"), (1, ("\ud800",))], ids=ascii
)
def test_a_lone_surrogate_is_no_name(holding, key):
    with pytest.raises(ttt.InvalidParameter, match=r"row 1, column 'winner': .* lone surrogate"):
        ttt.read_history(holding(winner=[("a",) if isinstance(key, tuple) else "a", key]))
    history = ttt.History()
    with pytest.raises(ttt.InvalidParameter, match=r"The key .*\\ud.* lone surrogate"):
        history.record_winner(ttt.Member(key), "b", 0)
    with pytest.raises(ttt.InvalidParameter, match="lone surrogate"):
        history.register(frozenset([key]))
    history.record_winner("😀", "b", 0)
    assert history.competitors == ("😀", "b")


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(tmp_path, state):
    path, book = tmp_path / "club.xlsx", openpyxl.Workbook()
    old, new = book.active, book.create_sheet("New")
    for sheet, winner in ((old, "old"), (new, "new")):
        sheet.append(["t", "winner", "loser"])
        sheet.append([1, winner, "b"])
    old.title, old.sheet_state, book.active = "Old", state, 1
    book.save(path)
    assert "new" in ttt.read_history(path)
    assert "old" in ttt.read_history(path, sheet="Old")
    with pytest.raises(ttt.InvalidParameter, match=r"no sheet 'old'\. It has 'Old', 'New'"):
        ttt.read_history(path, sheet="old")
    new["B1"] = "champion"
    book.save(path)
    with pytest.raises(ttt.InvalidParameter, match=r"champion.*hidden sheet \('Old'\).*--sheet"):
        ttt.read_history(path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"t": 1, "winner": ["a"], "loser"', r': \'{"t": 1.*"loser"\' is not a whole JSON object'),
        ("[1]", r": '\[1\]' is not a whole JSON object"),
        ('{"t": "soon"}', ", column 't': 'soon' is text, but row 1 has a number there, 1. "),
        ('{"winner": ["a", 7]}', r", column 'winner\[\]': 7 is a number"),
        ('{"t": 1, "t": 2}', ", column 't': the name is given twice"),
        ('{"t": 1e999}', ", column 't': inf is not a number"),
        (r'{"loser": "b\ud800"}', r", column 'loser': 'b\\ud800' holds a lone surrogate"),
        (r'{"winner": ["a\udc00a"]}', r", column 'winner\[\]': 'a\\udc00a' holds a lone"),
        (r'{"\ud800": 1}', r", column '\\ud800': the name holds a lone surrogate"),
    ],
)
def test_a_broken_json_line_is_named_by_its_row(line, message):
    sound = '{"t": 1, "winner": ["a"], "loser": "b", "note": null}\n'
    data = gzip.compress((sound * 2 + "\n" + line + "\n" + sound).encode("utf-16"))
    with pytest.raises(ttt.InvalidParameter, match=f"row 3{message}"):
        ttt.read_history(io.BytesIO(data), format="jsonl.gz")


def test_json_rows_count_on_across_blocks():
    sound = '{"t": 1, "winner": "a", "loser": "b", "note": "' + "x" * 2**16 + '"}\n'
    count = 2 * delimited.BLOCK // len(sound)
    with pytest.raises(ttt.InvalidParameter, match=f"row {count + 1}, column 't'"):
        ttt.read_history(io.StringIO(sound * count + '{"t": true}'), format="jsonl")


def test_json_lines_hold_teams_as_lists_and_keep_zones():
    line = '{"time": "2024-01-05T01:00:00+02:00", "winner": ["a", "b"], "loser": ["c"]}\n'
    (event,) = ttt.read_history(io.StringIO(line), format="jsonl").events()
    assert [[member.key for member in team] for team in event.teams] == [["a", "b"], ["c"]]
    assert event.time == dt.datetime(2024, 1, 4, 23, tzinfo=dt.UTC)


@pytest.mark.parametrize("name", ["Çağlar €uro É", "\x1b[32mRäikkö\x1b[0m", "李明", "½ Þór ßß"])
def test_utf_8_is_never_taken_for_another_encoding(name):
    assert name in ttt.read_history(io.BytesIO(f"t,winner,loser\n1,{name},É\n".encode()))


def test_other_encodings_can_be_named():
    data = "t,winner,loser\n1,Łukasz,b\n".encode("cp1250")
    assert "Łukasz" in ttt.read_history(io.BytesIO(data), encoding="cp1250")


def test_rows_keep_their_numbers_and_order_across_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 256)
    rows = [f"{i},é{i},b{',' * (i % 7 == 0)}\n" for i in range(200)]
    text = "Title\nt,winner,loser\n" + "".join(rows)
    history = ttt.read_history(io.StringIO(text))
    assert [event.teams[0][0].key for event in history.events()] == [f"é{i}" for i in range(200)]
    with pytest.raises(ttt.InvalidParameter, match="row 203, column 'loser'"):
        ttt.read_history(io.StringIO(text + "200,b,b\n"))
    with pytest.raises(ttt.InvalidParameter, match="--encoding"):
        ttt.read_history(io.BytesIO(text.encode() + b"200,\xe9,b\n"))


def test_short_rows_are_padded_and_counted():
    with pytest.warns(UserWarning, match=r"1 row \(from row 3\) had fewer cells"):
        assert len(ttt.read_history(io.StringIO("t,winner,loser,note\n1,a,b,x\n2,b,a\n"))) == 2


def times(*cells, **options):
    text = "when;winner;loser\n" + "".join(f"{cell};a;b\n" for cell in cells)
    return [event.time for event in ttt.read_history(io.StringIO(text), **options).events()]


@pytest.mark.parametrize(
    ("cell", "options", "time"),
    [
        ("20200102", {}, dt.date(2020, 1, 2)),
        ("20200102", {"time_format": "number"}, 20200102),
        ("2020", {}, 2020),
        ("2,5", {}, 2.5),
        ("1.234", {"decimal": ","}, 1234),
        ("1 234", {}, 1234),
        ("1872-11-30", {}, dt.date(1872, 11, 30)),
        ("01/02/2024", {"date_order": "dmy"}, dt.date(2024, 2, 1)),
        ("01/02/24", {"date_order": "mdy"}, dt.date(2024, 1, 2)),
        ("03/03/2024", {}, dt.date(2024, 3, 3)),
        ("Sat 2nd March 2024", {}, dt.date(2024, 3, 2)),
        ("1/13/2024 12:30 AM", {}, dt.datetime(2024, 1, 13, 0, 30)),
        ("1/13/2024 1:30:05 pm", {}, dt.datetime(2024, 1, 13, 13, 30, 5)),
        ("2024-01-13T10:00:00.25-05:30", {}, dt.datetime(2024, 1, 13, 15, 30, 0, 250000, dt.UTC)),
        ("86401", {"time_format": "unix"}, dt.datetime(1970, 1, 2, 0, 0, 1)),
        ("45296", {"time_format": "excel"}, dt.date(2024, 1, 5)),
        ("13012024", {"time_format": "%d%m%Y"}, dt.date(2024, 1, 13)),
    ],
)
def test_spellings_of_time(cell, options, time):
    (found,) = times(cell, **options)
    assert (found, type(found)) == (time, type(time))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["03/03/2024", "01/02/2024"], "row 3, column 'when': '01/02/2024' could be.*--date-order"),
        (["13/01/24"], "day first or year first"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "row 4.*not a date with the day first"),
        (["20200102", "20200103", "20201340"], "row 4.*not a date"),
        (["2024-02-30"], "not a date"),
        (["2024-02-03 25:00"], "not a date"),
        (["5 March"], "not a date"),
        (["2024-01-01", "2024-01-02", "17"], "row 4.*not a date"),
        (["1", "2", "Total"], "row 4.*not a number"),
        (["2024-01-01T10:00Z", "2024-01-01T10:00"], "row 3.*no time zone"),
        (["13012024"], "--time-format"),
        (["202401"], "--time-format"),
        (["1.234"], "--decimal"),
        (["1700000000000000000"], r"below 2\*\*53"),
    ],
)
def test_doubtful_times_are_refused(cells, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        times(*cells)


@given(st.lists(st.dates(dt.date(1600, 1, 1), dt.date(2199, 1, 1)), min_size=1, max_size=4))
def test_loose_dates_are_right_or_refused(days):
    doubtful = all(d.day <= 12 for d in days) and any(d.day != d.month for d in days)
    for pattern in ("%d/%m/%Y", "%m-%d-%Y"):
        with pytest.raises(ttt.InvalidParameter) if doubtful else contextlib.nullcontext():
            assert times(*(day.strftime(pattern) for day in days)) == days


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"t,winner,loser\n1,Lee, Ann,b\n", {}, "row 2.*has 4 cells"),
        (b't,winner,loser,note\n1,a,b,"so\n2,b,a,x\n3,a,b,y\n', {}, "row 2.*not closed"),
        (b't,winner,loser\n1,"a,b\n2,b,a\n', {}, "row 2.*not closed"),
        (b't,winner,loser\n1,"a\nb",c\n', {}, "line break"),
        (b't,p1,p2,score1,score2\n1,a,b,"1,234",7\n', {}, "--decimal"),
        (gzip.compress(b"t,winner,loser\n1,a,b\n", mtime=0), {}, "--format"),
        ("t,winner,loser\n1,a,b\n".encode("utf-16-le"), {}, "--encoding"),
        (b"t,winner,loser\n1,\x81\x8d,bc\n", {}, "not text in UTF-8, UTF-16 or Windows-1252"),
        (b"t,winner,loser\n1,a,b\n", {"encoding": "klingon"}, "--encoding"),
        (b"t,winner,loser\n1,a,b\n", {"delimiter": "::"}, "--delimiter"),
        (b"t,winner,loser\n1,a,b\n", {"delimiter": 3}, "must be text"),
        (b"t,winner,loser\n1,a,b\n", {"format": "doc"}, "--format"),
        (b"t,winner,loser\n1,a,b\n", {"sheet": "2024"}, "no workbook"),
        (b'{"t": 1, "winner": [{"a": 1}], "loser": "b"}', {"format": "jsonl"}, "one plain value"),
        (b'[{"t": 1, "winner": "a", "loser": "b"}]', {"format": "jsonl"}, "one object a line"),
    ],
)
def test_broken_files_name_the_cause(data, options, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        ttt.read_history(io.BytesIO(data), **options)


def test_what_is_no_table_is_refused(tmp_path):
    for source in (tmp_path, tmp_path / "absent.csv", 3, None):
        with pytest.raises(ttt.InvalidParameter):
            ttt.read_history(source)


def test_limits(tmp_path, monkeypatch):
    path = tmp_path / "huge.xlsx"
    with path.open("wb") as file:
        file.truncate(sources.MAX_WORKBOOK_BYTES + 1)
    with pytest.raises(ttt.InvalidParameter, match="larger than 200 MiB"):
        ttt.read_history(path)
    monkeypatch.setattr(columns, "MAX_ROWS", 2)
    for source in (io.StringIO(CLEAN["winners"]), typed(CLEAN["winners"])):
        with pytest.raises(ttt.InvalidParameter, match="more than 2 rows"):
            ttt.read_history(source)
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 10)
    with pytest.raises(ttt.InvalidParameter, match="larger than"):
        ttt.read_history(io.StringIO(CLEAN["winners"]))


SCRAPS = [b"", *(bytes([byte]) for byte in b'",;\n\r\t \0-./:09e\xe9\xff')]


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        start = rng.integers(len(data))
        data[start : start + rng.choice([0, 1, 2, 12])] = SCRAPS[rng.integers(len(SCRAPS))]
    return bytes(data)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_files_never_end_in_a_traceback(clean):
    """Each is refused by name, or else keeps the events whose rows were spared."""
    rng, text = np.random.default_rng(0), clean.replace("José Núñez", "Jo Nunez").encode()
    header, *rows = text.splitlines()
    sound, spared, refused = events(io.BytesIO(text)), 0, 0
    for _ in range(100):
        data = damaged(text, rng)
        try:
            found = events(io.BytesIO(data))
        except ttt.InvalidParameter as error:
            assert str(error).startswith("The stream"), data
            refused += 1
            continue
        lost = b"".join(set(rows) - set(data.splitlines()))
        for event in sound if data.startswith(header + b"\n") else ():
            if str(event[0]).encode() not in lost:
                assert event in found, data
                spared += 1
    # Damage to a name leaves a sound file, and most damage to a date or a header does not.
    assert spared >= 10 and refused >= 10
