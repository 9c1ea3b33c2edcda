"""Server errors by hour, with a warning for lines that do not parse."""

import logging
import re
from datetime import datetime

log = logging.getLogger(__name__)
LINE = re.compile(
    r'(?P<host>\S+) \S+ \S+ \[(?P<when>[^\]]+)\] "(?P<request>[^"]*)" (?P<status>\d+)'
)


def mapper(line: str):
    match = LINE.match(line)
    if match is None:
        log.warning("cannot parse %r", line)
        return
    log.debug("status %s", match["status"])
    if int(match["status"]) >= 400:
        when = datetime.strptime(match["when"], "%d/%b/%Y:%H:%M:%S %z")
        yield when.strftime("%Y-%m-%d %H:00"), 1


def reducer(hour: str, errors):
    yield hour, sum(errors)
