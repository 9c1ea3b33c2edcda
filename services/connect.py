"""A Spark Connect server with two task slots of its own, from the pyspark package."""

import sys
from dataclasses import dataclass

from services.daemon import Daemon
from services.net import HOST, listening
from services.service import QUICK_JVM, Service, java_home
from services.spark import LOG4J, home


@dataclass(frozen=True)
class Connect(Service):
    name = "connect"

    port: int = 15002

    @property
    def url(self) -> str:
        return f"sc://{HOST}:{self.port}"

    @property
    def env(self) -> dict[str, str]:
        # Not SPARK_REMOTE, which would lead every other Spark program here too.
        return {"SPARK_CONNECT_URL": self.url}

    @property
    def daemons(self) -> list[Daemon]:
        conf = {
            "spark.master": "local[2,4]",  # Four attempts at each task, as on a cluster.
            "spark.connect.grpc.binding.address": HOST,
            "spark.connect.grpc.binding.port": self.port,
            "spark.driver.host": HOST,
            "spark.driver.bindAddress": HOST,
            "spark.driver.extraJavaOptions": QUICK_JVM,
            "spark.local.dir": self.directory() / "scratch",
            "spark.ui.enabled": "false",
        }
        command = [home() / "bin/spark-submit", *(f"--conf={k}={v}" for k, v in conf.items())]
        command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
        env = {
            "SPARK_HOME": str(home()),
            "SPARK_CONF_DIR": str(self.directory()),
            "SPARK_LOCAL_IP": HOST,
            "PYSPARK_PYTHON": sys.executable,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        return [Daemon("server", self.directory(), command, lambda: listening(self.port), env)]

    @classmethod
    def install(cls) -> None:
        java_home()

    def prepare(self) -> None:
        (self.directory() / "log4j2.properties").write_text(LOG4J)
