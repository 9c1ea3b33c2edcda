import pytest

from mapfold.history.text import Scrubber
from mapfold.model.secrets import is_secret, redact

SECRET = """
    password db.password DB_PASSWORD_PROD dbpassword password2 passphrase secret clientSecret token
    auth_token --api-token access_tokens apiKey API_KEYS aws_access_key_id secretkey credentials
    fs.s3a.secret.key fs.s3a.session.token fs.azure.account.key.x X-Amz-Security-Token token_prod
"""
PLAIN = """
    tokenizer max_tokens tokens token_count min_token_length token_pattern eos_token secretary
    password_column fs.s3a.aws.credentials.provider key keyword
"""


def test_which_names_are_secret():
    assert [name for name in SECRET.split() if not is_secret(name)] == []
    assert [name for name in PLAIN.split() if is_secret(name)] == []


@pytest.mark.parametrize(
    "text",
    [
        "http://h:8080/?to=a@b.org",
        "http://h:8080?to=a@b.org",
        '"http://h:8080","a@b.org"',
        "hdfs://namenode:9000/user/a@b.org/x",
        "http://[::1]:80/@ada",
        "mongodb://a:27017,b:27017/db.c?appName=a@b",
        "https://h/?tokenizer=word&max_tokens=9",
    ],
)
def test_a_url_without_a_password_is_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("https://me:{}@h:8080/x", "1234"),
        ("https://me:{}@h/x", "p@ss/w?rd"),
        ("https://me:{}@h/x", "12#ab"),
        ("mongodb://me:{}@h/db", "12/ab"),
        ("https://h/?a=1&api_key={}&b=2 next", "a=b"),
        ("https://h/?user[password]={}", "x"),
        ("jdbc:sqlserver://h;user=me;password={}", "x"),
        ("mongodb://h/?authMechanismProperties=A:b,AWS_SESSION_TOKEN:{}", "x"),
    ],
)
def test_a_password_in_a_url_is_masked(text, secret):
    assert redact(text.format(secret)) == text.format("***")


def test_a_short_secret_is_left_inside_other_words():
    assert Scrubber([("token", "word")], ()).text("wordcount, x_word") == "wordcount, x_***"
