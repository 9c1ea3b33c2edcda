"""Choosing between a classic Spark session and Spark Connect."""

import os
import sys
import warnings
from importlib.util import find_spec
from typing import Any

from mapfold.engines.base import Engine, Site
from mapfold.model.errors import UsageError, missing_extra

#: What PySpark needs for Connect. Without one, it fails with an error of its own at import.
_FOR_CONNECT = ("pyspark", "grpc", "grpc_status", "pandas", "pyarrow")


def spark_engine(site: Site) -> Engine:
    """What the run names comes first, then a session that is open, then `SPARK_REMOTE`."""
    properties = site.settings.properties
    url, master = properties.get("spark.remote"), properties.get("spark.master")
    if url and master:
        raise UsageError("set spark.remote or spark.master, not both")
    if master and master.startswith("sc://"):
        url, master = master, None
    session = None if url or master else _open_connect_session()
    if not (url or master or session or _has_classic_session()):
        url = os.environ.get("SPARK_REMOTE")
    if server := url or session:
        if not all(map(find_spec, _FOR_CONNECT)):
            raise missing_extra("Spark Connect", "spark-connect")
        # PySpark warns of versions of pandas, through which no step goes.
        warnings.filterwarnings("ignore", ".*support pandas", FutureWarning, "pyspark")
        from mapfold.engines.spark.connect import ConnectEngine

        return ConnectEngine(site, server)
    from mapfold.engines.spark.classic import ClassicEngine

    return ClassicEngine(site)


def _open_connect_session() -> Any:
    if module := sys.modules.get("pyspark.sql.connect.session"):
        return module.SparkSession.getActiveSession() or module.SparkSession._get_default_session()
    return None


def _has_classic_session() -> bool:
    context = getattr(sys.modules.get("pyspark"), "SparkContext", None)
    return bool(context and context._active_spark_context)
