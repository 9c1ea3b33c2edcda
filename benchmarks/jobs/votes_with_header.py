"""The vote count, of a file whose first line is a heading."""

first = True


def mapper(line):
    global first
    if first:
        first = False
        return
    words = line.split()
    if words:
        yield words[0], 1


def reducer(name, ballots):
    yield name, sum(ballots)
