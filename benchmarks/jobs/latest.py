"""Each host's latest report, out of a log whose times are in many zones."""

from datetime import datetime


def mapper(line):
    stamp, host, status, load = line.split(" ")
    yield host, (datetime.fromisoformat(stamp), status, int(load))


def reducer(host, reports):
    moment, status, load = max(reports, key=lambda report: report[0])
    yield host, (int(moment.timestamp()), status, load)
