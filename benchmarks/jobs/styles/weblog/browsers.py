"""The share of each browser's requests that succeed."""

from enum import Enum


class Browser(Enum):
    FIREFOX = "firefox"
    SAFARI = "safari"
    OTHER = "other"

    @classmethod
    def of(cls, agent: str) -> "Browser":
        for browser in cls:
            if browser.value in agent.lower():
                return browser
        return cls.OTHER


def mapper(line):
    parts = line.split('"')
    yield Browser.of(parts[5]).name, parts[2].split()[0] == "200"


def reducer(browser, successes):
    yield browser, round(sum(successes) / len(successes), 4)
