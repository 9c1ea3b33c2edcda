"""The parts of mrjob that a job file uses. While one is at work, this package is `mrjob`."""

from importlib import import_module

from mapfold.compat.mrjob.package import compat, conf, job, protocol, step, util

__all__ = ["compat", "conf", "protocol", "step", "util"]
__version__ = "0.7.4"


def _find(name: str) -> object:
    """mrjob's modules import from one another, so a job may take a name from any of them."""
    for home in () if name.startswith("_") else ("rare", "py2", "step", "util", "conf"):
        if name in vars(module := import_module(f"{__name__}.{home}")):
            return vars(module)[name]
    raise AttributeError(f"mapfold's stand-in for mrjob has no {name!r}")


for _module in (compat, conf, job, protocol, step, util):
    vars(_module)["__getattr__"] = _find
