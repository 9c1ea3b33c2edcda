"""Five rounds of k-means, as a script: INPUT OUTPUT WORKERS."""

import math
import sys

import mapfold


def assign(line, *, centres):
    point = tuple(map(float, line.split(",")))
    nearest = min(range(len(centres)), key=lambda n: math.dist(point, centres[n]))
    yield nearest, point


def recentre(number, points):
    yield number, tuple(sum(axis) / len(points) for axis in zip(*points))


centres = [(n * 12.5, 100 - n * 11.0) for n in range(8)]
job = mapfold.Job(assign, recentre)
for _ in range(5):
    result = job.run(sys.argv[1], params={"centres": centres}, workers=sys.argv[3])
    centres = [centre for _, centre in result]

with open(sys.argv[2], "w") as file:
    file.writelines(f"{n}\t{x}\t{y}\n" for n, (x, y) in enumerate(centres))
