"""A Python caller's variables, as they are when it calls `run`.

The process that runs the job imports the caller's modules afresh. Without this, a table that the
caller has since put in `helpers.RATES` would be empty there, and the answer quietly wrong.
"""

import marshal
import pickle
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from mapfold.analysis import ambient
from mapfold.analysis.own import OwnCode
from mapfold.analysis.stdlib import MISSING, mutable_depth
from mapfold.analysis.variables import Key, Variable, Variables
from mapfold.jobs.definition import Definition
from mapfold.model.errors import UsageError
from mapfold.model.steps import Role, Step, named_inputs
from mapfold.shipping.carrying import carried, defining_modules, module_of
from mapfold.system.library_settings import Setting, changed_settings, make_settings
from mapfold.system.pickling import dumps, keep_identities, pack_code, unpack_code

_CODE = "__code__"


class Sent(NamedTuple):
    #: The variables that have this very value, or functions that have this code.
    keys: list[Key]
    #: Its pickle, or else a checksum. The receiver keeps a value that gives the same.
    likeness: bytes | int | None
    #: From `pack_code`, if the likeness will not do as the value.
    packed: bytes | None = None


class CallersState(NamedTuple):
    variables: list[Sent]
    #: By module: a pickle of what `analysis.ambient` gets from it.
    ambient: Mapping[str, bytes]
    settings: list[Setting]
    #: Globals that travel with the job, each with the imported variable that is the same object.
    aliases: list[tuple[Key, Key]]


def roots_of(job: Definition) -> Iterator[Any]:
    for step in job.steps:
        if not isinstance(step, Step):
            yield from (root for code in step.code for root in code.roots)
            continue
        for part in [*step, *(each.mapper for each in named_inputs(step.mapper).values())]:
            yield from filter(callable, part if isinstance(part, Role) else [part])


def _variables(job: Definition) -> Variables:
    roots = list(roots_of(job))
    variables = Variables(roots, OwnCode(roots))
    keep_identities(variables.unique(with_attributes=True))
    return variables


def _digest(variables: Variables, variable: Variable) -> int:
    return (variable.contents or variables.fingerprint(variable.value)).digest


def digests_of(job: Definition, imported: Collection[str]) -> dict[Key, int]:
    """Of the variables of a job just loaded, but for modules that were `imported` before."""
    variables = _variables(job)
    older = {name for name in imported if not name.startswith("_mapfold_job_")}
    return {
        key: _digest(variables, variable)
        for key, variable in variables.found.items()
        if module_of(key) not in older
    }


def callers_state(job: Definition) -> tuple[list[ModuleType], CallersState]:
    """The modules that travel with the job; and what neither they nor its file will give again."""
    variables, loaded = _variables(job), job.origin.digests
    modules = carried([] if job.origin.file else defining_modules(roots_of(job)), variables)
    travelling = {"", "__main__", *(each.__name__ for each in modules)}
    by_value: dict[int, Sent] = {}
    for key, variable in variables.found.items():
        if loaded is None and module_of(key) in travelling:
            continue
        if loaded is not None and loaded.get(key) == _digest(variables, variable):
            continue
        if id(variable.value) not in by_value:
            by_value[id(variable.value)] = _sent(
                variables, variable, is_changed=key in (loaded or ())
            )
        by_value[id(variable.value)].keys.append(key)
    # A file may have been edited since it was imported.
    codes = [
        Sent([(label, _CODE)], marshal.dumps(holder.__code__))
        for label, holder in variables.holders.items()
        if isinstance(holder, FunctionType)
        and holder in variables.functions
        and holder.__module__ not in travelling
    ]
    aliases = [
        (key, by_value[id(variable.value)].keys[0])
        for key, variable in variables.found.items()
        if key[0] in travelling and id(variable.value) in by_value
        if variable.contents or mutable_depth(variable.value)
    ]
    others = {each.module: pickle.dumps(each.get()) for each in ambient.ambient().values()}
    sent = [*codes, *by_value.values()]
    return modules, CallersState(sent, others, [*changed_settings()], aliases)


def _likeness(variables: Variables, value: Any) -> bytes | int:
    if value is MISSING:
        return b""
    with suppress(Exception):
        return dumps(value, by_name=True)
    return variables.fingerprint(value).checksum


def _sent(variables: Variables, variable: Variable, is_changed: bool) -> Sent:
    likeness, contents = _likeness(variables, variable.value), variable.contents
    if isinstance(likeness, bytes) and not (contents and b"__main__" in likeness):
        return Sent([], likeness)
    packed = None
    with suppress(Exception):  # It is a lock or a connection, which the import makes anew.
        packed = None if contents and contents.opaque else pack_code(variable.value)
    return Sent([], None if is_changed or isinstance(likeness, bytes) else likeness, packed)


def take_over(job: Definition, state: CallersState) -> None:
    """Only what differs is replaced, so that objects which are shared stay so."""
    variables, waiting = _variables(job), list(state.variables)
    while True:
        ready = [sent for sent in waiting if sent.keys[0][0] in variables.holders]
        waiting = [sent for sent in waiting if sent.keys[0][0] not in variables.holders]
        # All are unpickled before any is assigned, since one may be named after another.
        try:
            values = [(sent, _received(sent, variables)) for sent in ready]
        except (AttributeError, ImportError) as error:
            raise UsageError(
                f"the job's variables cannot be sent to its workers: {error}"
            ) from None
        for sent, held in values:
            for key in sent.keys if held else ():
                with suppress(KeyError):
                    variables.assign(key, held[0])
        if not (waiting and any(held for _, held in values)):
            break
        variables.refresh()  # A new function may lead to more variables.
    if state.aliases:
        variables.refresh()
    for key, original in state.aliases:
        with suppress(KeyError):
            variables.assign(key, variables.found[original].value)
    for each in ambient.take_over(state.ambient):
        each.set(pickle.loads(state.ambient[each.module]))
    make_settings(state.settings)


def _received(sent: Sent, variables: Variables) -> list[Any]:
    """The value to assign, in a list that is empty if the variables have it already."""
    key = sent.keys[0]
    if key[1] == _CODE:
        code = marshal.loads(sent.likeness)  # type: ignore[arg-type]
        return [] if code == getattr(variables.holders[key[0]], _CODE, code) else [code]
    found = [variables.found[key].value if key in variables.found else MISSING for key in sent.keys]
    if all(
        _likeness(variables, value) == sent.likeness for value in {id(x): x for x in found}.values()
    ):
        return []
    if key[1] == "_member_map_" and isinstance(sent.likeness, bytes):
        # An enum's members arrive by their values, and cannot be replaced.
        with suppress(ValueError):
            if [*pickle.loads(sent.likeness).items()] == [*found[0].items()]:
                return []
        raise UsageError(f"{key[0]} has been edited since it was imported. Reload its module")
    if sent.packed:
        return [unpack_code(sent.packed)]
    if sent.likeness == b"":
        return [MISSING]
    if not isinstance(sent.likeness, bytes):
        raise UsageError(
            f"{key[1]} in {key[0]} has changed since it was imported, and cannot be sent to the "
            "job's workers. Open files, locks and connections belong in a `setup` method"
        )
    value = pickle.loads(sent.likeness)
    # Equal sets pickle differently under another hash seed.
    return [] if isinstance(value, set | frozenset) and all(value == x for x in found) else [value]
