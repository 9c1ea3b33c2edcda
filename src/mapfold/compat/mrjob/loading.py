"""From a file that imports mrjob to a job."""

import ast
import os
from collections.abc import Collection, Sequence
from types import ModuleType

from mapfold.compat.mrjob.analysis import keeps_keys, only_keys
from mapfold.compat.mrjob.import_hook import Started
from mapfold.compat.mrjob.methods import method_steps
from mapfold.compat.mrjob.output import ProtocolEncoder
from mapfold.compat.mrjob.package.job import MRJob, overrides
from mapfold.compat.mrjob.package.protocol import BytesValueProtocol, JSONProtocol
from mapfold.compat.mrjob.package.step import PARTS, MRStep
from mapfold.compat.mrjob.recipe import Recipe, properties_of
from mapfold.jobs.definition import Definition
from mapfold.model.errors import MapfoldError, UsageError
from mapfold.model.steps import Reason
from mapfold.sources.files import AsStored
from mapfold.tasks.failures import JOB_EXCEPTIONS, job_error

_SORTING = (
    "mapreduce.job.output.key.comparator.class",
    "stream.map.output.field.separator",
    "stream.num.map.output.key.fields",
)
_OWN_PLUMBING = ("pick_protocols", "map_pairs", "combine_pairs", "reduce_pairs")
_STARTS = {"run", "run_job", "execute"}
_OUR_FLAGS = {"output_dir": "-o FOLDER", "num_cores": "--workers N"}


def job_in(
    found: ModuleType | type[MRJob], path: str, inputs: Sequence[str], arguments: Sequence[str]
) -> Definition | None:
    """`found` is the file's module, or the class whose `run()` it called. None if it has none."""
    try:
        kind = _job_class(found) if isinstance(found, ModuleType) else found
        return _translate(Recipe(kind, tuple(arguments)), inputs) if kind else None
    except MapfoldError:
        raise
    except JOB_EXCEPTIONS as error:
        failure = job_error(f"loading {os.path.basename(path)}", error)
        raise UsageError(str(failure)) from error


def _job_class(module: ModuleType) -> type[MRJob] | None:
    names, path = vars(module), str(module.__file__)
    classes: dict[str, type[MRJob]] = {
        name: kind for name, kind in names.items() if _is_job_class(kind)
    }
    if not classes:
        return None
    with open(path, "rb") as file:
        tree = ast.parse(file.read(), path)
    guards = [node for node in tree.body if isinstance(node, ast.If) and _is_main_guard(node)]
    main = [statement for guard in guards for statement in guard.body]
    used = _names_in(main)
    for function in tree.body:
        if isinstance(function, ast.FunctionDef) and function.name in used:
            used |= _names_in(function.body)
    # What precedes `run()` may set things that the methods read. A driver is not run, though:
    # it has inputs of its own, and goes on to read the output.
    if used & _STARTS and "make_runner" not in used:
        _refuse_several_runs(tree, path, classes)
        try:
            exec(compile(ast.Module(main, []), path, "exec", dont_inherit=True), names)
        except Started as started:
            kind: type[MRJob] = started.kind
            return kind
    own = [kind for kind in classes.values() if kind.__module__ == module.__name__]
    kinds = {classes[name] for name in used & classes.keys()} or {*(own or classes.values())}
    leaves = [kind for kind in kinds if not any(kind in other.__mro__[1:] for other in kinds)]
    if len(leaves) > 1:
        listed = sorted(kind.__name__ for kind in leaves)
        raise UsageError(
            f"{os.path.basename(path)} has several jobs: {', '.join(listed)}. Choose one by ending "
            f"the file with: if __name__ == '__main__': {listed[0]}.run()"
        )
    return leaves[0]


def _refuse_several_runs(tree: ast.Module, path: str, classes: Collection[str]) -> None:
    """Loading stops at the first `run()`, and the others must not be dropped without a word."""
    for node in ast.walk(tree):
        body = getattr(node, "body", None)
        calls = [each for each in body if isinstance(each, ast.Expr)] if type(body) is list else []
        runs = [c for c in calls if (names := _names_in([c])) & _STARTS and names & {*classes}]
        if runs[1:] or (runs and isinstance(node, ast.For | ast.While)):
            problem = "runs several jobs. Write that with mapfold.load('job.py').run('input')"
            raise UsageError(str(Reason(problem, path, runs[-1].lineno)))


def _is_job_class(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, MRJob) and kind is not MRJob


def _is_main_guard(node: ast.If) -> bool:
    return ast.unparse(node.test) in ("__name__ == '__main__'", "'__main__' == __name__")


def _names_in(body: list[ast.stmt]) -> set[str]:
    nodes = (node for statement in body for node in ast.walk(statement))
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in nodes}


def _translate(recipe: Recipe, inputs: Sequence[str]) -> Definition:
    instance = recipe.kind([*inputs, *recipe.arguments])
    _refuse_unsupported(instance, inputs)
    steps = list(instance.steps())
    if not steps or not all(isinstance(step, MRStep) for step in steps):
        raise UsageError(
            f"{recipe.kind.__name__} has no steps: it needs a method called mapper or reducer, "
            "or steps() that returns a list of MRStep"
        )
    write = instance.output_protocol().write
    if why := _needs_lines(instance, steps):
        from mapfold.compat.mrjob.programs import last_role, program_step

        last = len(steps) - 1
        plans = [
            program_step(recipe, instance, at, step, at == last, why)
            for at, step in enumerate(steps)
        ]
        role = last_role(steps[-1], last)
        is_command = steps[-1][f"{role}_cmd"]
        write = BytesValueProtocol().write if is_command else instance.pick_protocols(last, role)[1]
    else:
        plans = method_steps(recipe, instance, steps)
    options = instance.options
    files = [*instance.files(), *instance.dirs(), *options.upload_files, *options.upload_dirs]
    job = Definition.planned(
        plans, ProtocolEncoder(write), AsStored(None) if steps[0]["mapper_raw"] else None
    )
    return job.with_origin(
        files=tuple(map(os.path.abspath, [*files, *instance._given_files])),
        inputs=tuple(inputs),
        arguments=recipe.arguments,
    )


def _refuse_unsupported(job: MRJob, inputs: Sequence[str]) -> None:
    options = job.options
    if options.runner not in (None, "inline", "local"):
        hint = f"Use --on {options.runner}, before the --"
        if options.runner not in ("hadoop", "spark"):
            hint = "It runs on this machine, or with --on hadoop or --on spark"
        raise UsageError(f"mapfold does not have mrjob's {options.runner} runner. {hint}")
    for name, flag in _OUR_FLAGS.items():
        if getattr(options, name):
            raise UsageError(f"in place of --{name.replace('_', '-')}, give {flag} before the --")
    if job.is_task():
        raise UsageError("--mapper, --combiner and --reducer are for mrjob's own runners")
    for extra in options.args[len(inputs) :]:
        raise UsageError(f"{extra} is not an option of the job. Inputs go before the --")
    formats = {"HADOOP_INPUT_FORMAT": job.hadoop_input_format()}
    formats["HADOOP_OUTPUT_FORMAT"] = job.hadoop_output_format()
    for name, format in formats.items():
        if format and not format.endswith((".TextInputFormat", ".TextOutputFormat")):
            raise UsageError(f"{name} is the Java class {format}, which mapfold cannot run")
    if job.libjars():
        raise UsageError("the job has LIBJARS, and mapfold runs no Java")
    if job.archives():
        raise UsageError("ARCHIVES is not supported: unpack them, and list the folders in DIRS")
    for name in ("run_mapper", "run_combiner", "run_reducer"):
        if hasattr(job, name):
            raise UsageError(f"the job overrides {name}(), which mapfold does not call")


def _needs_lines(job: MRJob, steps: list[MRStep]) -> Reason | None:
    """Why the job's pairs must really be written as lines between its methods, if they must."""
    if type(internal := job.internal_protocol()) is not JSONProtocol:
        return Reason(f"the job's internal protocol is {type(internal).__name__}")
    if job.partitioner():
        return Reason("the job has a PARTITIONER")
    for name in _OWN_PLUMBING:
        if overrides(job, name):
            return Reason(f"the job overrides {name}")
    for number, step in enumerate(steps):
        if number and step["mapper_raw"]:
            raise UsageError("only the first step can have mapper_raw")
        needs = [name for name in PARTS if step[name] and name.endswith(("cmd", "filter", "raw"))]
        needs += [name for name in _SORTING if name in properties_of(job, step)]
        if step.has("combiner") and not step.has("reducer"):
            needs.append("a combiner and no reducer")
        elif step.has("combiner") and not (keeps_keys(step["combiner"]) or only_keys(step)):
            needs.append("a combiner that may change keys")
        if needs:
            return Reason(f"step {number + 1} has {needs[0]}")
    return None
