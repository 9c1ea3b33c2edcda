"""A job packed for a cluster's nodes with the files it needs, and planned again there."""

import linecache
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import chdir
from typing import Any, NamedTuple

from mapfold.engines.base import Site
from mapfold.jobs.definition import Definition
from mapfold.jobs.loading import load_file
from mapfold.jobs.sidefiles import by_name, make_workdir
from mapfold.model.errors import UsageError
from mapfold.model.events import Listener
from mapfold.model.settings import Settings
from mapfold.planner.plan import StepPlan, plan_job
from mapfold.shipping.carrying import defining_modules
from mapfold.shipping.modules import find_modules
from mapfold.shipping.parcel import Parcel, notebook_cells, pack
from mapfold.shipping.variables import roots_of
from mapfold.system.plugins import is_importable


class PortableJob(NamedTuple):
    files: Mapping[str, str]
    #: The job's file on the driver, if it has one.
    path: str | None
    parcel: Parcel
    #: Side files go by their bare names.
    settings: Settings
    takes_pairs: bool
    #: As an mrjob class sees them on its command line.
    inputs: Sequence[str]

    def load(self, folder: str, scratch: str, emit: Listener) -> tuple[Site, Sequence[StepPlan]]:
        files = tuple(os.path.join(folder, name) for name in self.settings.files)
        settings = self.settings._replace(files=files)
        with chdir(scratch):
            workdir = make_workdir(files, scratch)
        if self.path is None:
            sys.path.insert(1, folder)
        else:
            copy = os.path.join(folder, os.path.basename(self.path))
            job = load_file(copy, workdir, self.path, settings.arguments, self.inputs)
        with chdir(workdir):
            by_value, params = self.parcel.open()
            self.parcel.update(job := by_value or job)
            plans = plan_job(job.steps, params, settings, self.takes_pairs)
        return Site(job.name, settings, scratch, workdir, job.origin.file, emit), plans


def pack_job(
    job: Definition, params: Mapping[str, Any], settings: Settings, takes_pairs: bool
) -> PortableJob:
    modules = [] if job.origin.file else defining_modules(roots_of(job))
    paths = (
        [job.origin.file]
        if job.origin.file
        else [os.path.abspath(str(each.__file__)) for each in modules]
    )
    texts = {path: (0, None, linecache.getlines(path), path) for path in paths}
    if not job.origin.file:
        texts |= notebook_cells()
    sources = ["".join(entry[2]) for entry in texts.values()]
    # The nodes may have to import these, with their packages.
    sources += [f"import {each.__name__}" for each in modules if is_importable(each.__name__)]
    files = find_modules(sources, map(os.path.dirname, paths))
    if job.origin.file:
        files[os.path.basename(job.origin.file)] = job.origin.file
    side_files = by_name(settings.files)
    for name, path in side_files.items():
        if not os.path.samefile(files.setdefault(name, path), path):
            raise UsageError(f"a side file and a module are both called {name}; use PATH#NAME")
    parcel = pack(job, dict(params), {} if job.origin.file else texts)
    settings = settings._replace(files=(*side_files,))
    return PortableJob(files, job.origin.file, parcel, settings, takes_pairs, job.origin.inputs)
