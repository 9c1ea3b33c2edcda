"""Install, start and stop real daemons on 127.0.0.1.

They live in $MAPFOLD_SERVICES (default ~/.cache/mapfold/services). Stopping discards their data.
To point a shell at the running ones: eval "$(./dev services env)"
"""

import argparse
import shlex
import sys
import time

from services.connect import Connect
from services.daemon import ServiceError
from services.hadoop import Hadoop
from services.mongodb import MongoDB
from services.s3 import S3
from services.service import Service
from services.spark import Spark

SERVICES = {service.name: service for service in (MongoDB, Hadoop, Spark, Connect, S3)}


def install(service: Service) -> None:
    service.install()
    print(f"{service.name}: installed")


def start(service: Service) -> None:
    began = time.monotonic()
    url = service.start().url
    print(f"{service.name}: ready at {url} after {time.monotonic() - began:.0f} s", flush=True)


def stop(service: Service) -> None:
    service.stop()
    print(f"{service.name}: stopped")


def status(service: Service) -> None:
    down = [daemon.name for daemon in service.daemons if not daemon.process()]
    if not down:
        print(f"{service.name}: running at {service.url}, logs in {service.directory()}")
    elif len(down) < len(service.daemons):
        print(f"{service.name}: running without {', '.join(down)}, logs in {service.directory()}")
    else:
        print(f"{service.name}: stopped")


def env(service: Service) -> None:
    if not service.running:
        print(f"{service.name}: not running", file=sys.stderr)
        return
    for name, value in service.env.items():
        print(f"export {name}={shlex.quote(value)}")


def main() -> None:
    actions = {action.__name__: action for action in (install, start, stop, status, env)}
    parser = argparse.ArgumentParser(
        "python -m services", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=actions)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"{', '.join(SERVICES)} (default: all)"
    )
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in SERVICES:
            parser.error(f"no service named {name!r} (choose from {', '.join(SERVICES)})")
    for name in arguments.names or SERVICES:
        try:
            actions[arguments.action](SERVICES[name].recorded())
        except ServiceError as error:
            sys.exit(f"{name}: {error}")


if __name__ == "__main__":
    main()
