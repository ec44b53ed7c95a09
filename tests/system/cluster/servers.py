"""Real PostgreSQL, SeaweedFS and Spark on loopback. Their programs are found on PATH."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import obstore
import psycopg
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support.server import eventually

HOST = "127.0.0.1"


def free_ports(count):
    """Below the range of outgoing connections, which could take one while its server restarts."""
    found = set()
    while len(found) < count:
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port := 10_000 + secrets.randbelow(20_000)))
            found.add(port)
    return list(found)


class Daemon:
    def __init__(self, log, *argv, **options):
        self.log, self.argv, self.options = log, list(map(str, argv)), options

    def start(self, is_ready):
        with self.log.open("ab") as out:
            self.process = subprocess.Popen(self.argv, stdout=out, stderr=out, start_new_session=True, **self.options)
        try:
            eventually(lambda: self.process.poll() is not None or is_ready(), 180)
            assert self.process.poll() is None, self.log.read_text()
        except BaseException:
            self.stop()
            raise

    def stop(self, how=signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, how)
        self.process.wait()


class Postgres:
    def __init__(self, folder):
        self.data, (self.port,) = folder / "postgres", free_ports(1)
        self.data.mkdir()
        owner = {"user": "nobody", "cwd": self.data} if os.getuid() == 0 else {}  # it refuses to run as root
        if owner:
            shutil.chown(self.data, "nobody")
        setup = ["initdb", "-D", self.data, "-U", "failmine", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(setup, check=True, capture_output=True, **owner)
        listening = ["-h", HOST, "-p", self.port, "-k", ""]
        self._daemon = Daemon(folder / "postgres.log", "postgres", "-D", self.data, *listening, **owner)

    def url(self, database):
        return f"postgresql://failmine@{HOST}:{self.port}/{database}"

    def execute(self, statement, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as db:
            done = db.execute(statement)
            return done.fetchall() if done.description else None

    def start(self):
        self._daemon.start(self._is_ready)
        self.pid = self._daemon.process.pid

    def stop(self):
        """With no checkpoint, so that the next start is a recovery from a crash."""
        self._daemon.stop(signal.SIGQUIT)

    def _is_ready(self):
        with suppress(psycopg.OperationalError):
            return self.execute("SELECT 1")


class Seaweed:
    bucket = "failmine"

    def __init__(self, folder):
        data, key, secret = folder / "seaweed", "failmine", secrets.token_hex(16)
        data.mkdir()
        user = {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
        (data / "s3.json").write_text(json.dumps({"identities": [user]}))
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self._filer = f"http://{HOST}:{ports['filer.port']}"
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_REGION": "us-east-1",
        }
        flags = ports | {
            "dir": data,
            "ip": HOST,
            "s3": "true",
            "s3.config": data / "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": data / "s3.sock",
            "filer.localSocket": data / "filer.sock",
            "master.telemetry": "false",
            "master.electionTimeout": "1s",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 32,
            "volume.preStopSeconds": 0,
        }
        argv = [f"-{name}={value}" for name, value in flags.items()]
        self._daemon = Daemon(folder / "seaweed.log", "weed", "server", *argv, cwd=data)

    def objects(self, prefix):
        stated = {name.lower(): value for name, value in self.variables.items()}
        options = {"client_options": {"allow_http": True}, "retry_config": {"max_retries": 0}}
        return S3Store(self.bucket, prefix=prefix, config=stated, **options)

    def start(self):
        self._daemon.start(self._is_ready)
        self.pid = self._daemon.process.pid

    def stop(self):
        self._daemon.stop()

    def _is_ready(self):
        with suppress(httpx.TransportError, BaseError, FileNotFoundError):
            httpx.post(f"{self._filer}/buckets/{self.bucket}/", trust_env=False)
            return obstore.put(self.objects("probe"), "ready", b"yes")


class Spark:
    """A master and two workers of one core each."""

    def __init__(self, folder, variables):
        import pyspark

        port, page, *worker_pages = free_ports(4)
        self.url, self._page, self.work = f"spark://{HOST}:{port}", f"http://{HOST}:{page}/json/", folder / "work"
        self.variables = {"SPARK_LOCAL_IP": HOST, "SPARK_LOCAL_DIRS": str(folder), "PYSPARK_PYTHON": sys.executable}
        own = {"SPARK_DAEMON_MEMORY": "256m", "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
        env, launcher = os.environ | variables | self.variables | own, Path(pyspark.__file__).parent / "bin/spark-class"

        def daemon(role, page, *argv):
            main = f"org.apache.spark.deploy.{role.lower()}.{role}"
            return Daemon(folder / f"{page}.log", launcher, main, "-h", HOST, "--webui-port", page, *argv, env=env)

        self._daemons = [
            daemon("Master", page, "-p", port),
            *(daemon("Worker", n, "-c", 1, "-m", "1g", "-d", self.work / str(n), self.url) for n in worker_pages),
        ]
        self._started = []

    def state(self):
        with suppress(httpx.TransportError, json.JSONDecodeError):
            return httpx.get(self._page, trust_env=False).json()
        return {}

    def start(self):
        for workers, daemon in enumerate(self._daemons):
            daemon.start(lambda workers=workers: self.state().get("aliveworkers") == workers)
            self._started.append(daemon)

    def stop(self):
        while self._started:
            self._started.pop().stop()
