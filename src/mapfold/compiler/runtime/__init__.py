"""Code that kernels are made of. It is compiled with the user's, and CPython never runs it.

`raise` means that CPython would certainly raise that exception; in any doubt, `bail()`.

In a module that sets `INTS_WRAP = True`, arithmetic is the machine's: ints have 64 bits and wrap,
and `//` and `%` take no negatives. In any other it is Python's, and an overflow bails out.
"""
