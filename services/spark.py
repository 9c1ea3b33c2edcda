"""A standalone Spark master and two one-core workers, from the pyspark package."""

import sys
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

from services.daemon import Daemon
from services.net import HOST, get_json, listening
from services.service import QUICK_JVM, ROOT, Service, java_home

CONF_DIR = ROOT / "spark-conf"
LOG4J = """\
rootLogger.level = warn
rootLogger.appenderRef.stderr.ref = stderr
appender.stderr.type = Console
appender.stderr.name = stderr
appender.stderr.target = SYSTEM_ERR
appender.stderr.layout.type = PatternLayout
appender.stderr.layout.pattern = %d{HH:mm:ss} %p %c{1}: %m%n%ex
"""


def home() -> Path:
    return Path(str(distribution("pyspark").locate_file("pyspark")))


def client_env() -> dict[str, str]:
    """What a driver needs, whether its master is this one or YARN."""
    return {
        "SPARK_CONF_DIR": str(CONF_DIR),
        "SPARK_LOCAL_IP": HOST,
        "PYSPARK_PYTHON": sys.executable,
    }


def write_client_conf() -> None:
    defaults = {
        "spark.driver.host": HOST,
        "spark.driver.bindAddress": HOST,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.executorEnv.SPARK_LOCAL_IP": HOST,
        "spark.locality.wait": "0s",
        # The nodes share this disk, so no submission has to upload the jars.
        "spark.yarn.jars": f"local:{home()}/jars/*",
        "spark.yarn.am.extraJavaOptions": QUICK_JVM,
        "spark.yarn.appMasterEnv.SPARK_LOCAL_IP": HOST,
        "spark.yarn.report.interval": "100ms",
        "spark.yarn.scheduler.initial-allocation.interval": "50ms",
        "spark.yarn.scheduler.heartbeat.interval-ms": "500",
    }
    CONF_DIR.mkdir(parents=True, exist_ok=True)
    lines = (f"{key} {value}\n" for key, value in defaults.items())
    (CONF_DIR / "spark-defaults.conf").write_text("".join(lines))
    (CONF_DIR / "log4j2.properties").write_text(LOG4J)


@dataclass(frozen=True)
class Spark(Service):
    name = "spark"

    port: int = 7077
    web_port: int = 8080
    worker0_port: int = 7078
    worker1_port: int = 7079

    @property
    def url(self) -> str:
        return f"spark://{HOST}:{self.port}"

    @property
    def web_url(self) -> str:
        return f"http://{HOST}:{self.web_port}"

    @property
    def env(self) -> dict[str, str]:
        return {**client_env(), "SPARK_MASTER_URL": self.url}

    @property
    def daemons(self) -> list[Daemon]:
        ports = ["--port", str(self.port), "--webui-port", str(self.web_port)]
        command = self._command("master.Master", *ports)
        master = Daemon(
            "master", self.directory(), command, lambda: listening(self.port), self._daemon_env()
        )
        return [master, *self.workers]

    @property
    def workers(self) -> list[Daemon]:
        """A test may `kill()` one, executors included, and must then `start()` it again."""
        return [
            self._worker("worker0", self.worker0_port),
            self._worker("worker1", self.worker1_port),
        ]

    @classmethod
    def install(cls) -> None:
        java_home()
        write_client_conf()

    def _worker(self, name: str, port: int) -> Daemon:
        def registered() -> bool:
            workers = get_json(f"{self.web_url}/json/")["workers"]
            alive = any(each["port"] == port and each["state"] == "ALIVE" for each in workers)
            return alive and listening(port)

        options = ["--port", str(port), "--webui-port", "0", "--cores", "1", "--memory", "4g"]
        options += ["--work-dir", str(self.directory() / name), self.url]
        command = self._command("worker.Worker", *options)
        return Daemon(name, self.directory(), command, registered, self._daemon_env())

    def _command(self, main: str, *options: str) -> list[str | Path]:
        main = f"org.apache.spark.deploy.{main}"
        return [home() / "bin/spark-class", main, "--host", HOST, *options]

    def _daemon_env(self) -> dict[str, str]:
        return {
            **client_env(),
            "SPARK_HOME": str(home()),
            "SPARK_LOCAL_DIRS": str(self.directory() / "scratch"),
            "SPARK_DAEMON_MEMORY": "256m",
            "SPARK_DAEMON_JAVA_OPTS": f"{QUICK_JVM} -Dspark.master.rest.enabled=false",
        }
