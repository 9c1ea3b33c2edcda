"""The spread of each station's readings, with NumPy."""

import numpy as np


def mapper(line: str):
    station, reading = line.split(";")
    yield station, float(reading)


def reducer(station: str, readings):
    array = np.array(readings)
    yield station, (round(float(array.std()), 4), round(float(np.percentile(array, 90)), 4))
