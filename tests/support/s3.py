"""A real MinIO on loopback, with URLs signed as Codabench signs them."""

import asyncio
import os
import secrets
import subprocess
from pathlib import Path
from typing import Any, Self

import aiohttp
import boto3
from aiohttp import web
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from yarl import URL

from devcluster import tools
from devcluster.system import ClusterError, wait_for
from tests.support.codabench_wire import LOOPBACK, Certificates, Received, Server, free_port

BUCKET = "private"
USER = "codabench"


class Storage:
    def __init__(self, folder: Path) -> None:
        self.port = free_port()
        self.password = secrets.token_hex(12)
        self._folder = folder
        self._origin = f"http://{LOOPBACK}:{self.port}"
        self.client = self._client("s3v4")
        self._signer = self._client("s3")  # version 2, as in Codabench's sample settings: no host is signed

    def __enter__(self) -> Self:
        command = [
            tools.require("queue") / "minio",
            "server",
            "--quiet",
            "--address",
            f"{LOOPBACK}:{self.port}",
        ]
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self._folder),
            "MINIO_ROOT_USER": USER,
            "MINIO_ROOT_PASSWORD": self.password,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }
        with (self._folder / "minio.log").open("ab") as log:
            self._server = subprocess.Popen(
                [*command, self._folder / "data"], env=environment, stdout=log, stderr=log
            )
        try:
            wait_for("MinIO", self._make_bucket)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._server.kill()
        self._server.wait()

    def put(self, key: str, content: bytes | Path) -> None:
        if isinstance(content, Path):
            self.client.upload_file(str(content), BUCKET, key)
        else:
            self.client.put_object(Bucket=BUCKET, Key=key, Body=content)

    def delete(self, key: str) -> None:
        self.client.delete_object(Bucket=BUCKET, Key=key)

    def get(self, key: str) -> bytes:
        return self.client.get_object(Bucket=BUCKET, Key=key)["Body"].read()

    def url(self, origin: str, key: str, *, put: str = "") -> str:
        """To GET from `origin`, or to PUT there with the content type in `put`."""
        parameters = {"Bucket": BUCKET, "Key": key, **({"ContentType": put} if put else {})}
        operation = "put_object" if put else "get_object"
        signed = self._signer.generate_presigned_url(operation, parameters, ExpiresIn=5 * 24 * 3600)
        return origin + signed.removeprefix(self._origin)

    def _client(self, signature: str) -> Any:
        return boto3.client(
            "s3",
            endpoint_url=self._origin,
            region_name="us-east-1",
            aws_access_key_id=USER,
            aws_secret_access_key=self.password,
            config=Config(signature_version=signature, proxies={}, retries={"total_max_attempts": 1}),
        )

    def _make_bucket(self) -> bool:
        assert self._server.poll() is None, (self._folder / "minio.log").read_text()
        try:
            self.client.create_bucket(Bucket=BUCKET)
        except (BotoCoreError, ClientError) as error:
            raise ClusterError(str(error)) from error
        return True


class RecordingFront(Server):
    """Passes requests on to the storage and keeps each one. It holds bodies in memory."""

    def __init__(self, storage: Storage, certificates: Certificates | None = None) -> None:
        super().__init__(certificates)
        self.received: list[Received] = []
        self.faults: list[str] = []
        """For the next requests: `error`, `reset` or `truncate`."""
        self.refused: set[str] = set()
        """Keys whose uploads get a wrong signature, and so the storage's own refusal."""
        self.is_down = False
        self.delay = 0.0
        """Each upload takes this many seconds more."""
        self._storage = storage

    def app(self) -> web.Application:
        app = web.Application(client_max_size=1 << 28)
        app.router.add_route("*", "/{path:.*}", self._forward)
        return app

    def uploads(self, prefix: str) -> list[Received]:
        return [each for each in self.received if each.what.startswith(f"PUT /{BUCKET}/{prefix}")]

    async def _forward(self, request: web.Request) -> web.Response:
        body = await request.read()
        self.received.append(Received(f"{request.method} {request.path}", body))
        if self.is_down:
            return web.Response(status=503)
        await asyncio.sleep(self.delay if request.method == "PUT" else 0)
        if fault := self.faults.pop() if self.faults else None:
            if fault == "truncate" and request.method == "GET":
                await web.StreamResponse(headers={"Content-Length": "1000"}).prepare(request)
            if fault != "error" and request.transport:
                request.transport.abort()
            return web.Response(status=503)
        target = request.raw_path
        if request.method == "PUT" and request.path.removeprefix(f"/{BUCKET}/") in self.refused:
            target = target.replace("Signature=", "Signature=AAAA")
        url = URL(f"http://{LOOPBACK}:{self._storage.port}{target}", encoded=True)
        headers = {
            key: value for key, value in request.headers.items() if key.lower() not in ("host", "expect")
        }
        async with aiohttp.request(
            request.method, url, data=body or None, headers=headers, skip_auto_headers=["Content-Type"]
        ) as reply:
            kept = ("ETag", "Last-Modified", "Content-Range", "Accept-Ranges", "Content-Type")
            passed = {key: reply.headers[key] for key in kept if key in reply.headers}
            return web.Response(status=reply.status, body=await reply.read(), headers=passed)
