"""The shipped jobs, on files as people and spreadsheets save them."""

import pytest

import mapfold
from mapfold.examples import registrars, votes, wordcount
from tests.sources.reading import each_tier

REGISTRARS = mapfold.Job(registrars.mapper, registrars.reducer)
SAVED_AS = [
    "1;Uno;382.972;2;Dos, S.L.;745\n",
    '\ufeffDominios;;\r\n;Agente;Total\r\n"1";"Uno";"382.972"\r\n;;\r\n2;Dos, S.L.;745;;;\r\n',
    "1 ; Uno\xa0; 382972\r1002 ; Dos, S.L. ; 745 ;",
    'Dominios\n\n"1","Uno","382.972",2,"Dos, S.L.",745\n',
    "1\tUno\t382.972\n2\tDos,\xa0S.L.\t745\n",
    "1;Uno;3.82972E+02;2;Dos, S.L.;7.45E+02\n3;Uno;3.82972E+05\n",
]


@pytest.mark.parametrize("text", SAVED_AS)
def test_registrars(write, text):
    assert dict(REGISTRARS.run(write("in.csv", text))) == {"Uno": 382972, "Dos, S.L.": 745}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1|Uno|382.972", "-D separator"),
        ("1;Uno;5;2;Dos", "expected rank;registrar;domains"),
        (";1;Uno;5", "expected rank;registrar;domains"),
        ("1;382.972;36", "name"),
        ("382.972;Uno;1", "expected rank;registrar;domains"),
        ("1;;5", "name"),
        ("1;Uno;3.3", "three digits"),
        ("1;Uno;745.0", "three digits"),
        ("1;Uno;3.83E+05", "every digit"),
        ("1;Uno;3.83E+01", "every digit"),
        ("1;Uno;n/a", "such as 3.300, not 'n/a'"),
        ("1,Uno,382,972", "expected rank;registrar;domains"),
    ],
)
def test_a_doubtful_registrar_row_stops_the_job(line, message):
    with pytest.raises(mapfold.JobError, match=message):
        REGISTRARS.run(records=[line])


def test_registrars_with_another_separator():
    assert dict(REGISTRARS.run(records=["1|Uno|3.300"], params={"separator": "|"})) == {"Uno": 3300}


def test_votes(write):
    name = write("in.txt", "\ufeffJaja\r\n Jiji\t\r\n\r\nJaja\xa0\rJaja")
    assert dict(mapfold.Job(votes.mapper, votes.reducer).run(name)) == {"Jaja": 3, "Jiji": 1}


@each_tier
def test_an_accent_may_be_a_character_of_its_own(write, tier):
    ballots, job = write("in.txt", "José\nJose\u0301\n"), mapfold.Job(votes.mapper, votes.reducer)
    for params in ({}, {"candidates": "José,Ann"}):
        assert dict(job.run(ballots, params=params, **tier)) == {"José": 2}
    table = write("in.csv", "1;José;5\n2;Jose\u0301;7\n")
    assert dict(REGISTRARS.run(table, **tier)) == {"José": 7}


def test_word_count_reports_records_without_the_field():
    job = mapfold.Job(wordcount.mapper, wordcount.reducer)
    result = job.run(records=[{"x": "a a"}, {"y": "b"}, {"x": None}], params={"field": "x"})
    assert dict(result) == {"a": 2}
    assert result.counters["Records with nothing in that field"] == 2


def test_word_count_reports_a_field_asked_of_lines():
    result = mapfold.Job(wordcount.mapper).run(records=['{"x": "a"}'], params={"field": "x"})
    assert any("--format" in name for name in result.counters)
