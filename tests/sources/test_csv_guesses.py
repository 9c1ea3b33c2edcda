"""What the CSV reader decides for itself never costs a row. In these files, `/` ends a line."""

import gzip
import re

import pytest

from mapfold import Csv, Job
from mapfold.model.counters import EMPTY_ROWS, REPEATED_HEADERS, TITLES, TOTALS, UNITS
from mapfold.model.errors import JobError
from mapfold.sources.base import Unreadable
from tests.sources.reading import UNSPLIT, counts, each_tier, numbered, reading

BOM = "\ufeff"
GENRES = "genres/Action|Comedy/Drama|War/Drama|Crime"
GROWN = "city,n/Oslo,1/Rome,2/city,n,note/Oslo,10,a/Rome,20,b/Bern,30,c"
AMOUNTS = "Tag;Betrag, EUR/2024-01-05;1,50/2024-01-06;2,75"
RECORDS = 'id\ttitle/1\t"Open/2\tplain/3\tdisc 12"/4\tlast'
SPARK = r'id,text/1,"say \"hi\", \\ then"/2,C:\dir\/3,"5\""/4,\\host\share/5,""'


@pytest.fixture(params=[UNSPLIT, 1, 11])
def read(request, write):
    """A file's names and rows, as `a,b/1,2`; or the line and cause of its first fault."""

    def read(text, names="", format="csv"):
        name = write("in.csv", text.replace("/", "\n"))
        options = {"format": format, "lookups": reading(*filter(None, names.split("/")))}
        try:
            found = numbered(name, request.param, **options)
        except JobError as error:
            return f"line {error.line}: {error.problem}"
        for line, row in found:
            if isinstance(row, Unreadable):
                return f"line {line}: {row.cause}"
        rows = [found[0][1], *(row.values() for _, row in found)]
        return "/".join("→".join(row) for row in rows), counts(name, request.param, **options)

    return read


@pytest.mark.parametrize(
    ("text", "names", "table"),
    [
        (GENRES, "", GENRES),
        (GENRES, "genres", GENRES),
        (GENRES.title(), "Genres", GENRES.title()),
        ("Tags/a|b/c/d|e|f", "", "Tags/a|b/c/d|e|f"),
        ("To/ann;bo/1;2/3;4", "To", "To/ann;bo/1;2/3;4"),
        ("tag/#a/#b/c", "", "tag/#a/#b/c"),
        ("#,name/#1,Ann/#2,Bo/x,Cy", "", "#→name/#1→Ann/#2→Bo/x→Cy"),
        (AMOUNTS, "", "Tag→Betrag, EUR/2024-01-05→1,50/2024-01-06→2,75"),
        (AMOUNTS, "Tag", "Tag→Betrag, EUR/2024-01-05→1,50/2024-01-06→2,75"),
        ("Net, EUR;Tax, EUR/1,5;2,5", "", "Net, EUR→Tax, EUR/1,5→2,5"),
        ("Betrag, EUR/1,5/2,5", "Betrag, EUR", "Betrag, EUR/1,5/2,5"),
        ("a;b,c/1;2,3", "a", "a→b,c/1→2,3"),
        ("a;b,c/1;2,3", "c", "a;b→c/1;2→3"),
        ('id,"x;y"/1,"p;q"', "", "id→x;y/1→p;q"),
        ("2020,2021/1,2", "2021", "2020→2021/1→2"),
        (",2020,2021/Peru,1,2", "", "→2020→2021/Peru→1→2"),
        ("land,2020/Peru,1", "", "land→2020/Peru→1"),
        ("land,2020-01-22/Peru,1", "", "land→2020-01-22/Peru→1"),
        ("who,1,2,3/Ann,5,4,4", "", "who→1→2→3/Ann→5→4→4"),
        ("Name,Note,/Ann,x,y/Bo,z,1", "Name", "Name→Note→/Ann→x→y/Bo→z→1"),
        ("name,city/Ann,Oslo/Bo,Rome", "", "name→city/Ann→Oslo/Bo→Rome"),
        ("word/the/word", "word", "word/the/word"),
        ("a,b/a,b/b,a", "a", "a→b/a→b/b→a"),
        ("kind,n/town,1/city,2", "kind/city", "kind→n/town→1/city→2"),
        ("CITY,Unit Price/Oslo,1", "city/unit price", "city→unit price/Oslo→1"),
        ("City,city/a,b", "city", "City→city/a→b"),
        ("an\u0303o,n/1,2", "año", "año→n/1→2"),
        ('id\ttext/1\t"two/lines"/2\t"a\tb"', "", "id→text/1→two\nlines/2→a\tb"),
        ('id,address/1,"1 Elm St/Leeds, UK"', "", "id→address/1→1 Elm St\nLeeds, UK"),
    ],
)
def test_no_row_is_skipped(read, text, names, table):
    assert read(text, names) == (table, {})


@pytest.mark.parametrize(
    ("above", "titles", "empty"),
    [
        ("Sales/", 1, 0),
        ("Sales, by city/", 1, 0),
        ("/Sales;;/;;/", 1, 2),
        ("Sales/Made on;2024-01-31//", 2, 1),
        ("Account;123/city;Oslo/Period;2024//", 3, 1),
        ("# a;b;c/# sales/", 2, 0),
        ("sep=;/", 0, 0),
    ],
)
@pytest.mark.parametrize("names", ["", "city/n"])
def test_titles_and_empty_rows_are_counted(read, above, titles, empty, names):
    skipped = {name: n for name, n in {TITLES: titles, EMPTY_ROWS: empty + 2}.items() if n}
    table = "city→item→n/Oslo→nail→1,5/Rome→saw→2,5"
    assert read(above + "city;item;n/Oslo;nail;1,5//;;/Rome;saw;2,5", names) == (table, skipped)


@pytest.mark.parametrize(
    ("text", "names", "table"),
    [
        ("Staff/Name;City/Ann;Oslo", "Name", "Name→City/Ann→Oslo"),
        ("Staff list/name;city/Ann;Oslo/Bo;Rome", "", "name→city/Ann→Oslo/Bo→Rome"),
        ("Sales/region,Sales/N,1", "Sales", "region→Sales/N→1"),
        ("Place,Amounts/city,n/Oslo,1", "n", "city→n/Oslo→1"),
        ("Sales, by city/city,n/Oslo,1", "n", "city→n/Oslo→1"),
        ("Takings/amount/1/2", "amount", "amount/1/2"),
        ("# made today/name/Ann", "name", "name/Ann"),
    ],
)
def test_one_title(read, text, names, table):
    assert read(text, names) == (table, {TITLES: 1})


@pytest.mark.parametrize(
    ("text", "names", "message"),
    [
        (GROWN, "", "line 4: .*another file"),
        (GROWN, "city/n", "line 4: .*another file"),
        (GROWN, "city/note", "line 4: .*another file"),
        (GROWN, "note", "line 1: the mapper reads 'note', but .* 'city', 'n'"),
        (GROWN.replace("/city", "//city"), "", "line 5: .*another file"),
        (GROWN.replace("city,n/", "id,v/"), "", "line 4: this row has 3 cells"),
        ("city/Oslo/Rome/city,n/Bern,1/Lima,2", "", "line 4: this row has 2 cells"),
        ("city,n/Oslo,1/city,note/Rome,x", "city/note", "line 3: .*skip=2"),
        ("Genres/Action|Comedy/Drama|War", "", r"line 2: .*skip=1\).*skip=0"),
        ("Made on,2024-01-31//city,n/Oslo,1/Rome,2", "", "line 3: .*skip=2"),
        ("Bern,3/city,n/Oslo,1", "city", "line 2: .*part of the table"),
        ("kind,n/town,1/city,2/farm,3", "city", "line 3: .*part of the table"),
        ("Name,Note,/Ann,x,y/Bo,z,1/Cy,z,2", "", "line 2: .*skip=0"),
        ("Sales, by city//Name,City/Ann,Oslo", "", "line 3: .*skip=2"),
        ("Takings/amount/1/2", "", "line 2: .*skip=1"),
        ("# note/" * 70 + "a;b/1;2", "", "line 1: over 30 comments.*skip="),
        ("a;b,c/1;2,3", "", "could be ',' or ';'.*delimiter="),
        ("1,2.5/3,4", "", "line 1: .*looks like data.*fieldnames"),
        ("2024-01-05;-1/2024-01-06;2", "", "line 1: .*fieldnames"),
        ("7/8/9", "", "line 1: .*fieldnames"),
        ("Oslo,1/Rome,2", "", "line 1: .*fieldnames"),
        ("1,2.5/3,4", "x", "line 1: .*fieldnames"),
        ("town,n/Oslo,1", "city", "line 1: the mapper reads 'city', but .* 'town', 'n'"),
        ("city:n/Oslo:1", "city/n", "line 1: the mapper reads .*delimiter"),
        ("City,CITY/a,b", "city", "line 1: the mapper reads"),
        (RECORDS, "", "line 2: .*quote=None.*quote='\"'"),
        (RECORDS.replace("\t", "|"), "id", "line 2: .*quote=None"),
        ('id\ttitle/1\t"Weird Al" live', "", "line 2: .*quote=None"),
        (SPARK, "", re.escape(r"Csv(escape='\\')")),
        (r'id,text/1,"a\",b"', "", re.escape(r"Csv(escape='\\')")),
        ("name/Ann/,/Bo", "name", "line 3: this row has 2 cells"),
        ("city,n/Oslo,1/n,city/2,Rome", "", "line 3: .*separate inputs"),
        (f"city,n/Oslo,1/{BOM}city,price/Rome,2", "", "line 3: .*separate inputs"),
    ],
)
def test_two_readings_or_a_fault_name_the_cause(read, text, names, message):
    assert re.search(message, read(text, names))


@pytest.mark.parametrize(
    ("text", "format", "table"),
    [
        ("Genres/A|B/C|D", Csv(skip=0), "Genres/A|B/C|D"),
        ("1,2/3,4", Csv(skip=0), "1→2/3→4"),
        ("1,2/3,4", Csv(fieldnames=["x", "y"]), "x→y/1→2/3→4"),
        (RECORDS, Csv(quote=None), RECORDS.replace("\t", "→")),
        (RECORDS, Csv(quote=""), RECORDS.replace("\t", "→")),
        (RECORDS, Csv(quote='"'), "id→title/1→Open\n2\tplain\n3\tdisc 12/4→last"),
        ("'a',b/'it''s, /so',\"", Csv(quote="'"), "a→b/it's, \nso→\""),
        (SPARK, Csv(escape="\\"), r'id→text/1→say "hi", \ then/2→C:\dir\/3→5"/4→\\host\share/5→'),
        (r"a,b/x\,y\/z,\N\\", Csv(quote=None, escape="\\"), "a→b/x,y\nz→\\N\\"),
        (r"a,b/C:\dir,x\\y", Csv(escape="\\"), r"a→b/C:\dir→x\\y"),
        (r"a,b/5\" nail,x\\y", Csv(escape="\\"), r'a→b/5" nail→x\y'),
        ('"id"\ttext/1\t"a/2\tb"', "csv", "id→text/1→a\n2\tb"),
        ('id\ttext/0\t"x\ty"/1\t"a/2\tb"', "csv", "id→text/0→x\ty/1→a\n2\tb"),
        ('a,b/"x""y",z', Csv(escape='"'), 'a→b/x"y→z'),
    ],
)
def test_the_job_or_the_first_rows_settle_it(read, text, format, table):
    assert read(text, format=format) == (table, {})


@pytest.mark.parametrize(
    ("files", "table"),
    [
        (f"{BOM}name,n/Ann,1/{BOM}name,n/Ann,2/\x1a", "name→n/Ann→1/Ann→2"),
        (f'{BOM}name,n/Ann,1/\x1a{BOM}"Name","N"/Ann,2', "name→n/Ann→1/Ann→2"),
        (f"{BOM}name/Ann/{BOM}name/Ann/\x1a", "name/Ann/Ann"),
        (f"{BOM}{BOM}a,b/1,2/{BOM}a,b/{BOM}3,4", "a→b/1→2/3→4"),
        ('name,n/Ann,1/"name","n"/Ann,2', "name→n/Ann→1/Ann→2"),
        ("name ,n ,/Ann,1,/name ,n ,/Ann,2,", "name→n/Ann→1/Ann→2"),
        ("name,n/Ann,1/Name,N/Name,2", "name→n/Ann→1/Name→2"),
        ("Votes/name,n/Ann,1/NAME,N/Ann,2", "name→n/Ann→1/Ann→2"),
    ],
)
def test_the_header_of_a_joined_file_is_not_data(read, files, table):
    titles = {TITLES: 1} if files.startswith("Votes") else {}
    assert read(files) == (table, {REPEATED_HEADERS: 1} | titles)


def test_the_title_of_a_joined_file_does_not_pass_for_a_row(read):
    files = "May,/,/city,name/Oslo,a/June,/,/city,name/Rome,b"
    assert re.match("line 7: .*title.*separate inputs", read(files, "city"))


@pytest.mark.parametrize("first", ["#city", "# City", "\u200bcity", "ï»¿city", f'"{BOM}city"'])
def test_a_first_name_with_a_mark_before_it(read, first):
    assert read(f"{first},n/Oslo,1", "city/n") == ("city→n/Oslo→1", {})


@pytest.mark.parametrize("text", ["city,n/----,-/Oslo,1", "| city | n |/|:--|--:|/| Oslo | 1 |"])
def test_a_rule_under_the_header_is_not_data(write, text):
    job = Job(lambda row: [(row["city"], row["n"])], format="csv")
    result = job.run(write("in.csv", text.replace("/", "\n")))
    assert (list(result), result.counters[TITLES]) == ([("Oslo", "1")], 1)


@pytest.mark.parametrize("text", ["a,b/-,-/x,y", "a,b/---,x/x,y", "a,b/---,/x,y", "a/---/x"])
def test_dashes_that_are_values(read, text):
    assert read(text) == (text.replace(",", "→"), {})


def cells(row):
    yield "→".join(row.values()), 1


@pytest.fixture(params=["compiled", "interpreted"])
def run(request, write):
    """Runs a job in small splits, with enough rows after `text` for a kernel to be kept."""

    def run(mapper, text, last, format="csv", **options):
        name = write("in.csv", (text + f"/{last}" * 3000).replace("/", "\n"))
        options |= {"compile": request.param == "compiled", "compile_above": 0, "split_size": 9000}
        result = Job(mapper, format=format).run(name, workers=1, **options)
        assert result.tiers[0].startswith(request.param)
        return [key for key, _ in result][:-3000], result

    return run


def test_jobs_get_every_row(run):
    assert run(lambda row: [(row["genres"], 1)], GENRES, "A|B")[0] == GENRES.split("/")[1:]
    assert run(lambda row: [(row.get("Betrag, EUR"), 1)], AMOUNTS, "x;0,5")[0] == ["1,50", "2,75"]
    assert run(lambda row: [(row["2021"], 1)], "2020,2021/1,2", "0,0")[0] == ["2"]
    assert run(cells, RECORDS, "5\tx", Csv(quote=None))[0][::2] == ['1→"Open', '3→disc 12"']
    assert run(cells, SPARK, "6,x", Csv(escape="\\"))[0][::2] == [
        r'1→say "hi", \ then',
        '3→5"',
        "5→",
    ]


def test_jobs_count_what_was_left_out(run):
    text = f"{BOM}Votes//name,n/Ann,1/,/{BOM}name,n/Ann,2/Name,N/"
    keys, result = run(lambda row: [(row["name"], 1)], text, "Bo,3")
    assert keys == ["Ann", "Ann"]
    assert [result.counters[name] for name in (TITLES, EMPTY_ROWS, REPEATED_HEADERS)] == [1, 3, 2]
    assert result.counters["Map input records"] == 3002


def test_jobs_name_the_line_of_a_row_in_doubt(run):
    _, result = run(lambda row: [(row.get("city"), 1)], GROWN, "Lima,3", skip_bad=4)
    assert [bad.line for bad in result.bad_records] == [4, 5, 6, 7]
    late = RECORDS.replace("/", "/0\tx" * 5000 + "/", 1)
    with pytest.raises(JobError, match=r"line 5002: .*quote=None"):
        run(cells, late, "5\tx")
    with pytest.raises(JobError, match=r"line 1: .*fieldnames"):
        run(cells, "1,2", "3,4")
    with pytest.raises(JobError, match="the mapper reads 'city'"):
        run(lambda row: [(row.get("city"), 1)], "town,n", "Oslo,1", skip_bad=1)


def test_a_mapper_that_sees_whole_rows_gets_the_files_own_names(write):
    name = write("in.csv", "City,n\nOslo,1\n")
    optional = Job(lambda row: [(row.get("gone"), row)], format="csv")
    assert list(optional.run(name)) == [(None, {"City": "Oslo", "n": "1"})]
    with pytest.raises(JobError, match="spells 'city' as 'City'"):
        Job(lambda row: [(row.get("city"), row)], format="csv").run(name)
    with pytest.raises(JobError, match="spells 'city' as 'City'"):
        Job(lambda row: [((row.get("city"), row["n"]), row)], format="csv").run(name)


@pytest.mark.parametrize("command", ["check", "explain"])
def test_other_commands_find_the_same_header(cli, write, command):
    job = write("job.py", "format = 'csv'\ndef mapper(row): yield row['2021'], 1")
    assert "fieldnames" not in cli(command, job, write("in.csv", "2020,2021\n1,2\n")).stderr


@pytest.mark.parametrize(
    "table",
    ['"a, b",c/"d, e",f', 'a,b/,/c,"d, e"', "a,b/,"],
)
def test_a_phrase_above_a_blank_line_is_not_taken_for_the_header(read, table):
    assert re.match("line 3: .*skip=2", read("Sales, by city//" + table))


LONG = "shop,sold/" + "/".join(f"shop {n},{n}" for n in range(100))


@pytest.mark.parametrize(
    ("table", "totals"),
    [
        ("day,city,sold/2024-01-05,Oslo,3/2024-01-06,Rome,4", "Total,,7"),
        ("shop,city,price/BP,Oslo,3/Esso,Rome,4", "Grand total:,,3.5"),
        ("shop,sold/BP,1.5/Esso,-4", '"TOTAL","-2.50"'),
        ("shop;sold/BP;1.200,5/Esso;4", "Summe;1.204,5"),
        ("id,shop,sold/1,BP,3/2,Esso,4", ",Total,7"),
        ("shop,city,sold/BP,Oslo,3/Esso,Rome,4/Aral,Bonn,5", ",,12"),
        ("shop,city,sold/BP,Oslo,3/Esso,Rome,4/Aral,Bonn,5", "Yhteensä,,12"),
        (LONG, "Total,4950"),
    ],
    ids=lambda text: text[:16],
)
@pytest.mark.parametrize("end", ["", "/", "/ //"])
def test_a_row_of_totals_is_refused_until_the_job_says_what_it_is(read, table, totals, end):
    text, (clean, _) = f"{table}/{totals}{end}", read(table)
    assert re.match(f"line {table.count('/') + 2}: .*skip_totals=True", read(text))
    rows, skipped = read(text, format=Csv(skip_totals=True))
    assert (rows, skipped[TOTALS], skipped.get(EMPTY_ROWS, 0)) == (clean, 1, end.count("//") * 2)
    assert read(text, format=Csv(skip_totals=False))[0].count("/") == clean.count("/") + 1
    assert read(table, format=Csv(skip_totals=True)) == (clean, {})


@pytest.mark.parametrize(
    "text",
    [
        "shop,sold/BP,3/Esso,4/Total,5",
        "shop,city,sold/BP,Oslo,3/Esso,Rome,4/Total,Paris,50",
        "shop,city,sold/BP,Oslo,3/Total,,3/Esso,Rome,4",
        "sex,age,n/Total,old,3/Men,old,4/Total,,7",
        "shop,sold/BP,1/Esso,2/,3",
        "a,b/1,1/2,1/3,1/6,",
        "word/all/total",
        "shop,sold/Total,5",
        LONG + "/Total,70",
        "shop,mass/BP,kg/Esso,3/Aral,4",
        "a,b/NA,NaN/1,2/3,4",
        "code/A/12/13",
        "name,note/,none yet/Ann,a/Bo,b",
    ],
    ids=lambda text: text[-24:],
)
def test_rows_that_only_resemble_totals_or_units_are_data(read, text):
    assert read(text) == (text.replace(",", "→"), {})


def test_the_last_line_of_a_cell_is_not_a_row_of_totals(read):
    text = "shop,sold/BP,3/Esso,4/a\\/Total,7"
    assert read(text, format=Csv(quote=None, escape="\\"))[0].endswith("Esso→4/a\nTotal→7")


@pytest.mark.parametrize("units", [",kg,€", ",-,", "[name],[kg],[EUR]"])
def test_a_row_of_units_is_refused_until_the_job_says_what_it_is(read, units):
    table = "item,mass,price/{}nail,1,2.5/bolt,3,4"
    text, (clean, _) = table.format(units + "/"), read(table.format(""))
    assert re.match("line 2: .*skip_units=True", read(text))
    assert read(text, format=Csv(skip_units=True)) == (clean, {UNITS: 1})
    assert read(text, format=Csv(skip_units=False))[0].count("/") == 3
    assert read(table.format(""), format=Csv(skip_units=True)) == (clean, {})


@each_tier
@pytest.mark.parametrize("name", ["in.csv", "in.csv.gz"])
def test_totals_below_many_blocks(write, tier, name):
    def mapper(row):
        yield "total", int(row["sold"])

    def reducer(key, sold):
        yield key, sum(sold)

    data = b"shop,sold\n" + b"a shop,2\n" * 70_000 + b"Total,140000\n"
    write(name, gzip.compress(data) if name.endswith("gz") else data)
    with pytest.raises(JobError, match=r"line 70002: .*totals"):
        Job(mapper, reducer, format="csv").run(name, split_size=400_000, **tier)
    result = Job(mapper, reducer, format=Csv(skip_totals=True)).run(name, **tier)
    assert (dict(result), result.counters[TOTALS]) == ({"total": 140_000}, 1)


def test_a_mapper_that_tests_for_totals_and_units_gets_them(write):
    def mapper(row):
        if row["mass"] != "kg":
            yield row["item"].lower().startswith("total"), int(row["mass"])

    name = write("in.csv", "item,mass\n,kg\nnail,1\nbolt,3\nTotal mass,4\n")
    assert list(Job(mapper, format="csv").run(name)) == [(False, 1), (False, 3), (True, 4)]


@pytest.mark.parametrize("table", ["a,b/1,2/3,4", "word/x/y", LONG], ids=len)
@pytest.mark.parametrize("fence", ["```csv/{}/```", "/```/{}/```//"])
def test_a_markdown_fence_is_skipped(read, table, fence):
    rows, skipped = read(fence.format(table))
    assert (rows, skipped[TITLES]) == (table.replace(",", "→"), 2)
    assert read("word/x/```") == ("word/x/```", {})


def test_totals_inside_a_fence(read):
    assert "skip_totals" in read("```/shop,sold/BP,3/Esso,4/Total,7/```/")
