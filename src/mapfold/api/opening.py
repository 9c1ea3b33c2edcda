"""From a run's inputs to the sources of each of the first step's mappers."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from mapfold.jobs.definition import Definition, Named
from mapfold.model.errors import UsageError, did_you_mean
from mapfold.model.formats import Format, Lookups
from mapfold.model.secrets import redact
from mapfold.model.settings import Settings, parse_encoding, parse_format
from mapfold.model.steps import Role, named_inputs
from mapfold.planner.plan import StepPlan, wants_pairs
from mapfold.sources.base import Source, Split
from mapfold.sources.pairs import GivenRecords, PairFiles
from mapfold.sources.registry import name_of, open_source, unite_partitions


class Together(NamedTuple):
    """The sources of one named input, as one."""

    sources: Sequence[Source]

    @property
    def size(self) -> int:
        return sum(source.size for source in self.sources)

    @property
    def locations(self) -> list[str]:
        return [location for source in self.sources for location in source.locations]

    def splits(self, size: int) -> list[Split]:
        return [split for source in self.sources for split in source.splits(size)]


def by_mapper(job: Definition, inputs: Sequence[Any], every: bool = True) -> list[list[Any]]:
    """The inputs of each mapper, without their names. Unless `every`, a mapper may have none."""
    groups: dict[str, list[Any]] = {name: [] for name in named_inputs(job.steps[0].mapper)}
    if not groups:
        if any(isinstance(each, Named) for each in inputs):
            raise UsageError("the job has no named inputs: its mapper is not a dict of them")
        return [list(inputs)]
    for each in inputs:
        name, given = each if isinstance(each, Named) else ("", each)
        if isinstance(each, str):
            name, _, given = each.partition("=")
        if name not in groups or (isinstance(given, str) and not given):
            shown = redact(each) if isinstance(each, str) else name or "one of them"
            hint = did_you_mean(name, groups) or f" Write {next(iter(groups))}=PATH, and so on."
            raise UsageError(
                f"the job's inputs are {', '.join(groups)}, and {shown} is none.{hint}"
            )
        groups[name].append(given)
    for name in (name for name, given in groups.items() if every and not given):
        raise UsageError(f"the job needs the input {name}: give {name}=PATH")
    return list(groups.values())


def reads_pairs(job: Definition, groups: Sequence[Sequence[Any]]) -> bool:
    """Whether the first mapper is given `(key, value)`. A named input's says so itself."""
    named = named_inputs(job.steps[0].mapper)
    for (name, each), given in zip(named.items(), groups):
        kinds = {isinstance(it, PairFiles) for it in given if not isinstance(it, GivenRecords)}
        if kinds - {wanted := wants_pairs(each.mapper)}:
            takes = "(key, value), so it reads only" if wanted else "one record, so it cannot read"
            raise UsageError(f"the mapper of {name} takes {takes} earlier results")
    if named or any(isinstance(each, GivenRecords) for each in groups[0]):
        return wants_pairs(job.steps[0].mapper)
    kinds = {isinstance(each, PairFiles) for each in groups[0]}
    if len(kinds) > 1:
        raise UsageError(
            "one mapper reads either files or earlier results. To mix them, name the inputs"
        )
    return True in kinds


def with_format(settings: Settings, own: Format | None) -> Settings:
    """The job's `own` format and its encoding, unless the user gave others."""
    format = settings.format or own
    if format is None:
        return settings
    try:
        format = parse_format(format)
        # `--format csv` must not discard the delimiter that the job gave.
        if own is not None and name_of(format) == name_of(own):
            format = format if not isinstance(format, str) else parse_format(own)
        encoding = settings.encoding or getattr(format, "encoding", None)
        return settings._replace(format=format, encoding=encoding and parse_encoding(encoding))
    except ValueError as error:
        raise UsageError(f"the job's format is {own!r}; mapfold expected {error}") from None


def settings_by_mapper(job: Definition, settings: Settings) -> list[Settings]:
    """A named input's own format, with any encoding that it names, beats the run's."""
    found = []
    for each in named_inputs(job.steps[0].mapper).values():
        encoding = None if getattr(each.format, "encoding", None) else settings.encoding
        bare = settings._replace(format=None, encoding=encoding)
        found.append(with_format(bare, each.format) if each.format else settings)
    return found or [settings]


def open_inputs(
    job: Definition,
    plan: StepPlan,
    groups: Sequence[Sequence[Any]],
    settings: Settings,
    scratch: str,
) -> list[list[Source]]:
    opened = []
    for own, given, chosen in zip(plan.by_input(), groups, settings_by_mapper(job, settings)):
        # A skipped record is kept whole.
        fields = partial(_fields, None if settings.skip_bad else own.mapper)
        lookups = partial(_lookups, own.mapper)
        sources = [
            open_source(each, chosen, scratch, fields, lookups) if isinstance(each, str) else each
            for each in given
        ]
        unite_partitions(sources)
        opened.append(sources)
    return opened


def for_engine(plan: StepPlan, opened: Sequence[Sequence[Source]]) -> Sequence[Source]:
    return [Together(sources) for sources in opened] if plan.inputs else opened[0]


def _fields(mapper: Role | None) -> frozenset[str] | None:
    from mapfold.planner.fields import used_fields

    return used_fields(mapper)


def _lookups(mapper: Role | None) -> Lookups:
    from mapfold.planner.fields import lookups_of

    return lookups_of(mapper)
