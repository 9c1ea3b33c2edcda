"""The engine for Spark: each step is a job of two stages, with one shuffle.

A classic session runs it as an RDD, which needs no Arrow on the nodes and can place tasks near
their blocks. Spark Connect has only DataFrames.
"""
