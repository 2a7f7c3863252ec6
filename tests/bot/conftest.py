import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import make_users, write_runs


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test meets the developer's `.env` or settings."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("ERISK_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def users():
    return make_users()


@pytest.fixture
def runs(tmp_path):
    return write_runs(tmp_path)


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "campaign.db"


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.url = [], f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
