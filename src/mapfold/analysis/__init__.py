"""What job code is, what it reaches, and what it may change. It runs none of that code.

syntax      a function's syntax tree, checked against its bytecode
signatures  its parameters
scopes      the names that it binds and reads
stdlib      what the standard library's functions and methods do
own         whether code is the job's own, or installed
effects     what outlives a call that the call may change, and on which line; `walk` reads the
            code for it, and `origins` keeps what is found
variables   every variable that code can reach, and whether it has changed
ownership   local containers that nothing else refers to while they change
"""
