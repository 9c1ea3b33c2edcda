"""The state of an mrjob class.

Each task has its own instance. Under mrjob's default runner the tasks take turns in one process,
so they share globals and class attributes. Under `-r local` they share nothing.
"""

from types import MethodType
from typing import Any

from mapfold.analysis.effects import effects_of, is_stateless
from mapfold.analysis.own import OwnCode
from mapfold.analysis.syntax import definition, unwrap
from mapfold.compat.mrjob.package.job import MRJob, overrides
from mapfold.compat.mrjob.package.step import PARTS, MRStep
from mapfold.planner.plan import WHOLE
from mapfold.planner.state import Code

_ASKING = {"environ", "environb", "get_jobconf_value", "getenv", "jobconf_from_env"}


def code_of(job: MRJob, step: MRStep) -> tuple[Code, Code]:
    def phase(*roles: str) -> Code:
        own = [step[name] for name in PARTS if name.startswith(roles) and step.has(name)]
        methods = [each for each in own if callable(each)]
        if methods and overrides(job, "__init__"):
            methods.append(job.__init__)  # type: ignore[misc]
        owners = [job, *(getattr(each, "__self__", job) for each in methods)]
        classes = tuple(dict.fromkeys(type(each) for each in owners if isinstance(each, MRJob)))
        if job.options.runner == "local":
            return Code((), methods, classes)
        return Code(methods, (), classes)

    return phase("mapper", "combiner"), phase("reducer")


def minds_files(job: MRJob, step: MRStep) -> bool:
    """Whether the mapper may notice where a file ends: it keeps state, or asks for the name."""
    if step["mapper_final"] or _remembers(step["mapper"]):
        return True
    plain = not (step["mapper_init"] or overrides(job, "__init__") or overrides(job, "load_args"))
    if plain and is_stateless(step["mapper"]):
        return False
    from mapfold.analysis.variables import Variables

    roots = code_of(job, step)[0].roots
    return bool(Variables(roots, OwnCode(roots)).names & _ASKING)


def uncut(job: MRJob, step: MRStep) -> int:
    """A mapper that keeps state in `self`, and has no hook to say so, gets each file whole."""
    declared = step["mapper_init"] or step["mapper_final"] or job.options.runner == "local"
    return WHOLE if not declared and _remembers(step["mapper"]) else 0


def _remembers(mapper: Any) -> bool:
    """Whether it, or a method that it overrides, may change its instance."""
    if is_stateless(mapper):
        return False
    if not (found := unwrap(mapper)) or not definition(found[0]):
        return True
    function, job = found
    overridden = (vars(kind).get(function.__name__) for kind in type(job).__mro__)
    methods = [MethodType(each, job) for each in overridden if job and callable(each)]
    changes = effects_of(mapper, *methods).changes.values()
    return any(change.target.name.startswith("self.") for change in changes)
