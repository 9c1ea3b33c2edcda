"""Fixtures for the daemons that `./dev services start` runs.

They change no environment variable. Pass `service.env` to a subprocess, or call
`use_env(service)` to have it in this process until the test ends.
"""

import os
from collections.abc import Callable
from typing import TypeVar

import pytest

from services.connect import Connect
from services.hadoop import Hadoop
from services.mongodb import MongoDB
from services.s3 import S3
from services.service import Service
from services.spark import Spark

S = TypeVar("S", bound=Service)


def _running(kind: type[S]) -> S:
    service = kind.recorded()
    if not service.running:
        reason = f"{kind.name} is not running; start it with `./dev services start {kind.name}`"
        if "CI" in os.environ:
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)
    return service


@pytest.fixture(scope="session")
def mongodb() -> MongoDB:
    return _running(MongoDB)


@pytest.fixture(scope="session")
def hadoop() -> Hadoop:
    return _running(Hadoop)


@pytest.fixture(scope="session")
def spark() -> Spark:
    return _running(Spark)


@pytest.fixture(scope="session")
def connect() -> Connect:
    return _running(Connect)


@pytest.fixture(scope="session")
def s3() -> S3:
    return _running(S3)


@pytest.fixture
def use_env(monkeypatch: pytest.MonkeyPatch) -> Callable[[Service], None]:
    def use(service: Service) -> None:
        for name, value in service.env.items():
            monkeypatch.setenv(name, value)

    return use
