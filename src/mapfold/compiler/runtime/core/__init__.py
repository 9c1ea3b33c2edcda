"""Intrinsics, memory, numbers and containers, which the rest of the runtime is built on."""
