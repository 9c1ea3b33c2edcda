"""Foreign calls: what a kernel cannot compile, it has CPython do, and goes on with the result.

`instrumenting.py`  A copy of a job's function, in which each operation reports to a hook.
`profile.py`        The hook. It learns the types that each operation gives, from real records.
`calls.py`          Lowers an operation natively if it can, and otherwise as a foreign call.
`constancy.py`      Which outside data a foreign call may change, and so is no constant.
`objects.py`        The kernel's side: Python objects, boxing, and the call itself.
`journal.py`        The calls of a record that then bails out, so that none runs twice.
"""
