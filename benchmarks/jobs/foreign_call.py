"""A total per bucket of users. Every record makes one cheap call that does not compile."""

import zlib


def mapper(line):
    user, text = line.split("\t")
    yield zlib.adler32(user.encode()) % 1000, int(text)


def reducer(bucket, values):
    yield bucket, sum(values)
