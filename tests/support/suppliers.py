"""What a site lets entries draw on: a real package index, a stand-in for a model hub, and a chat service."""

import asyncio
import hashlib
import io
import json
import shutil
import subprocess
import sys
import threading
import zipfile
from collections import defaultdict
from contextlib import contextmanager
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import pypiserver
from aiohttp import web

from devcluster.system import home, locked
from tests.support.codabench_wire import LOOPBACK, Server

INDEX_LOGIN = "reader:INDEX-PASSWORD"
HUB_TOKEN = "HUB-TOKEN"
SERVICE_KEY = "SERVICE-KEY-0123456789"

REAL_PACKAGES = ("numpy==2.4.6", "openai==3.77.0", "safetensors==0.8.0", "tokenizers==0.23.3")
REAL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def _downloaded(name, download):
    """A folder that is filled once on each machine."""
    folder = home() / "downloads" / name
    with locked(f"download-{name}"):
        if not folder.exists():
            download(draft := folder.with_name(f"{name}.draft"))
            draft.rename(folder)
    return folder


def real_wheels():
    names = (*REAL_PACKAGES, "setuptools", "wheel")  # pip builds a setup.py with the last two.

    def download(folder):
        options = ("--quiet", "--only-binary=:all:", "--python-version=3.11", f"--dest={folder}")
        subprocess.run([sys.executable, "-m", "pip", "download", *options, *names], check=True)

    return _downloaded("wheels-" + hashlib.sha256(repr(names).encode()).hexdigest()[:8], download)


def real_model():
    def download(folder):
        from huggingface_hub import hf_hub_download

        for file in ("config.json", "tokenizer.json", "model.safetensors", "1_Pooling/config.json"):
            hf_hub_download(REAL_MODEL, file, local_dir=folder)
        shutil.rmtree(folder / ".cache")

    folder = _downloaded("model", download)
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wheel(name, version):
    """The file name and the bytes of a package whose module and whose command both give its version."""
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"VERSION = {version!r}\ndef main():\n    print(VERSION)\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        f"{info}/RECORD": "",
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return f"{name}-{version}-py3-none-any.whl", buffer.getvalue()


class _ThreadedServer(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, *_):
        pass


class Index:
    """pypiserver. With `login`, it answers nobody else. `paths` lists what it was asked for."""

    def __init__(self, folder, login):
        self.folder, self.paths, self.down = folder, [], set()
        self.held = {}  # The answer for each of these paths waits for an event.
        guarded = {"authenticate": ["list", "download"], "auther": lambda *given: ":".join(given) == login}
        self._app = pypiserver.app(
            roots=[folder], disable_fallback=True, backend_arg="simple-dir", **(guarded if login else {})
        )
        self._server = make_server(LOOPBACK, 0, self._answer, _ThreadedServer, _QuietHandler)
        self.port = self._server.server_port

    def _answer(self, environ, start_response):
        self.paths.append(path := environ["PATH_INFO"])
        if path in self.held:
            self.held[path].wait()
        if path in self.down:
            start_response("503 Service Unavailable", [])
            return []
        return self._app(environ, start_response)

    def publish(self, name, version):
        file, content = wheel(name, version)
        (self.folder / file).write_bytes(content)

    def downloads(self, name):
        return [path for path in self.paths if path.startswith(f"/packages/{name}-")]


@contextmanager
def serve_index(folder, *, login=INDEX_LOGIN):
    index = Index(folder, login)
    threading.Thread(target=index._server.serve_forever, daemon=True).start()
    try:
        yield index
    finally:
        index._server.shutdown()
        index._server.server_close()


class Hub(Server):
    """Answers as the Hugging Face Hub does, which sends a large file's reader on to a signed URL."""

    def __init__(self):
        super().__init__()
        self.downloads = []
        self._commits, self._references = {}, {}

    def publish(self, name, files, reference="main"):
        """Returns the commit."""
        commit = hashlib.sha1(
            repr((name, {path: len(it) for path, it in files.items()}, len(self._commits))).encode()
        ).hexdigest()
        self._commits[name, commit] = files
        self._references[name, reference] = commit
        return commit

    def app(self):
        app = web.Application()
        app.router.add_get("/api/models/{owner}/{name}/revision/{revision}", self._describe)
        app.router.add_get("/{owner}/{name}/resolve/{revision}/{file:.+}", self._resolve)
        app.router.add_get("/signed/{owner}/{name}/{revision}/{file:.+}", self._signed, allow_head=False)
        return app

    def _find(self, request):
        name, revision = "{owner}/{name}".format_map(request.match_info), request.match_info["revision"]
        commit = self._references.get((name, revision), revision)
        is_known = (
            "signature" in request.query or request.headers.get("Authorization") == f"Bearer {HUB_TOKEN}"
        )
        if not is_known or (name, commit) not in self._commits:
            raise web.HTTPNotFound(headers={"X-Error-Code": "RepoNotFound"})
        return name, commit, self._commits[name, commit]

    async def _describe(self, request):
        name, commit, files = self._find(request)
        return web.json_response({"id": name, "sha": commit, "siblings": [{"rfilename": it} for it in files]})

    async def _resolve(self, request):
        name, commit, files = self._find(request)
        content = files[file := request.match_info["file"]]
        headers = {"X-Repo-Commit": commit}
        if len(content) > 1 << 20:
            headers |= {"X-Linked-Etag": f'"{commit}{len(content)}"', "X-Linked-Size": str(len(content))}
            raise web.HTTPFound(f"/signed/{name}/{commit}/{file}?signature=HUB-SIGNATURE", headers=headers)
        if request.method == "GET":
            self.downloads.append(name)
        return web.Response(
            body=content, headers=headers | {"ETag": f'"{hashlib.sha1(content).hexdigest()}"'}
        )

    async def _signed(self, request):
        name, _, files = self._find(request)
        self.downloads.append(name)
        return web.Response(body=files[request.match_info["file"]])


class Chat(Server):
    """A service below /v1 that speaks as OpenAI's does. `requests` has the raw path of all that reach it."""

    def __init__(self):
        super().__init__()
        self.requests = []
        self.arrived, self.gates = defaultdict(threading.Event), defaultdict(threading.Event)

    def app(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._answer)
        return app

    async def _pass(self, gate):
        self.arrived[gate].set()
        while not self.gates[gate].is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.05)

    async def _answer(self, request):
        self.requests.append(request.raw_path)
        if request.headers.get("Authorization") != f"Bearer {SERVICE_KEY}":
            raise web.HTTPUnauthorized
        match request.path.split("/")[1:]:
            case ["v1", "chat", "completions"]:
                return await self._stream(request)
            case ["v1", "redirect"]:
                raise web.HTTPTemporaryRedirect("/admin")
            case ["v1", "wait", gate]:
                await self._pass(gate)
            case ["v1", "open", gate]:
                self.gates[gate].set()
        return web.json_response(dict(request.headers))

    async def _stream(self, request):
        """Each word is sent only once the caller has shown that it has the one before."""
        question = (await request.json())["messages"][0]["content"]
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for word in ("twice", question):
            choices = [{"index": 0, "delta": {"content": word}}]
            await response.write(f"data: {json.dumps({'choices': choices})}\n\n".encode())
            await self._pass(f"{question}-{word}")
        await response.write(b"data: [DONE]\n\n")
        return response
