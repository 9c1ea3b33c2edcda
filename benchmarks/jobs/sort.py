"""Sort records by their first ten characters."""


def mapper(line):
    yield line[:10], line[11:]


def reducer(key, rests):
    for rest in rests:
        yield key, rest
