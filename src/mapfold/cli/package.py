"""Write one runnable file that holds a job, its modules, its side files and its settings.

Run it as `python JOB.pyz [INPUT...] [OPTION...]`, or give it to `mapfold run` as the job.
"""

import os
from collections.abc import Sequence
from contextlib import suppress

from mapfold.api.job import load
from mapfold.api.opening import with_format
from mapfold.cli.arguments import Parser, declared_from, flags_from
from mapfold.config.conf import Property
from mapfold.jobs.loading import job_name
from mapfold.model.errors import UsageError
from mapfold.model.settings import OPTIONS
from mapfold.planner.plan import plan_job
from mapfold.planner.properties import MissingProperty
from mapfold.shipping.packages import is_package, write_package


def main(arguments: Sequence[str]) -> int:
    parser = Parser("package", "JOB [-o FILE] [OPTION...]", __doc__)
    parser.add_job()
    parser.add_argument("-o", dest="file", metavar="FILE", help="default: the job's name, .pyz")
    parser.add_settings()
    parsed = parser.parse(arguments)
    declared = declared_from(parsed, leave_unset=True)
    if declared.settings.arguments:
        raise UsageError("give the options after -- when you run the package")
    path = parsed.file or job_name(declared.job) + ".pyz"
    if os.path.lexists(path) and not is_package(path):
        raise UsageError(f"{path} exists, and is not a package to replace. Choose another with -o")

    job = load(declared.job, files=declared.settings.files)
    with suppress(MissingProperty):  # It can be given when the package runs.
        plan_job(job.steps, declared.params, with_format(declared.settings, job.format), False)
    flags = [
        Property.literal(OPTIONS[name].property, str(value), OPTIONS[name].flag)
        for name, value in flags_from(parsed).items()
    ]
    try:
        names = write_package(path, declared.job, job.origin.files, [*declared.properties, *flags])
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    print(f"{path} holds {', '.join(names)}")
    return 0
