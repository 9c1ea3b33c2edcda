"""Requests by method and class of status."""


def describe(status: int) -> str:
    match status // 100:
        case 2:
            return "success"
        case 3:
            return "redirect"
        case 4 | 5:
            return "error"
        case _:
            return "other"


def mapper(line):
    match line.split():
        case [_, _, _, _, _, method, _, _, status, *_]:
            yield (method.strip('"'), describe(int(status))), 1


def reducer(key, counts):
    yield key, sum(counts)
