"""A total per user, where `percent` of the records need an int of more than 64 bits."""


def mapper(line, *, percent: int = 10):
    user, text = line.split("\t")
    value = int(text)
    if value % 100 < percent:
        value = (abs(value) + 2) * 2**62 % 1009
    yield user, value


def reducer(user, values):
    yield user, sum(values)
