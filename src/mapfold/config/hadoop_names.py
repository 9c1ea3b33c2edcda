"""The names that Hadoop 2 gave to Hadoop 1's properties."""

_INPUT = "mapreduce.input.fileinputformat"
_OUTPUT = "mapreduce.output.fileoutputformat"

RENAMED = {
    "fs.default.name": "fs.defaultFS",
    "io.sort.factor": "mapreduce.task.io.sort.factor",
    "io.sort.mb": "mapreduce.task.io.sort.mb",
    "map.output.key.field.separator": "mapreduce.map.output.key.field.separator",
    "mapred.compress.map.output": "mapreduce.map.output.compress",
    "mapred.input.dir": f"{_INPUT}.inputdir",
    "mapred.input.dir.recursive": f"{_INPUT}.input.dir.recursive",
    "mapred.job.name": "mapreduce.job.name",
    "mapred.job.queue.name": "mapreduce.job.queuename",
    "mapred.job.tracker": "mapreduce.jobtracker.address",
    "mapred.line.input.format.linespermap": "mapreduce.input.lineinputformat.linespermap",
    "mapred.linerecordreader.maxlength": "mapreduce.input.linerecordreader.line.maxlength",
    "mapred.map.max.attempts": "mapreduce.map.maxattempts",
    "mapred.map.tasks": "mapreduce.job.maps",
    "mapred.map.tasks.speculative.execution": "mapreduce.map.speculative",
    "mapred.max.map.failures.percent": "mapreduce.map.failures.maxpercent",
    "mapred.max.split.size": f"{_INPUT}.split.maxsize",
    "mapred.min.split.size": f"{_INPUT}.split.minsize",
    "mapred.output.compress": f"{_OUTPUT}.compress",
    "mapred.output.compression.codec": f"{_OUTPUT}.compress.codec",
    "mapred.output.dir": f"{_OUTPUT}.outputdir",
    "mapred.output.key.comparator.class": "mapreduce.job.output.key.comparator.class",
    "mapred.reduce.max.attempts": "mapreduce.reduce.maxattempts",
    "mapred.reduce.tasks": "mapreduce.job.reduces",
    "mapred.task.timeout": "mapreduce.task.timeout",
    "mapred.text.key.comparator.options": "mapreduce.partition.keycomparator.options",
    "mapred.text.key.partitioner.options": "mapreduce.partition.keypartitioner.options",
    "mapred.textoutputformat.separator": "mapreduce.output.textoutputformat.separator",
}


def current_name(name: str) -> str:
    return RENAMED.get(name, name)
