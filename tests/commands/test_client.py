import asyncio
import gzip
import logging
import shutil
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from erisk_bot.protocol import http
from erisk_bot.protocol.client import Client
from erisk_bot.protocol.http import Fault
from erisk_bot.settings import Settings
from tests.support import TOKEN

ANSWER = b'[{"nick":"a","decision":0,"score":0.0}]'


class Scripted(HTTPServer):
    """Gives its `reply` to every request, and notes the paths."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.reply, self.paths, self.scheme = (200, {}, b"[]"), [], "http"
        self.passwords = []

    def ask(self, request=lambda client: client.get_round(), url=None):
        async def asking():
            own = f"{self.scheme}://127.0.0.1:{self.server_port}/t1"
            opened = Client(Settings.only(url=url or own, token=TOKEN, allow_http=True))
            try:
                return await request(opened)
            finally:
                await opened.close()

        serving = threading.Thread(target=self.serve_forever, args=[0.005])
        serving.start()
        try:
            return asyncio.run(asking())
        finally:
            self.shutdown()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.paths.append(self.path)
        self.server.passwords += self.headers.get_all("authorization", [])
        self.server.passwords += self.headers.get_all("cookie", [])
        self.close_connection = True
        if not self.server.reply:
            return
        status, headers, body = self.server.reply
        self.send_response_only(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_CONNECT = do_GET


@pytest.fixture
def web():
    with Scripted() as server:
        yield server


def submit(client):
    return client.submit(2, ANSWER, 1)


@pytest.mark.parametrize("body", [ANSWER, b'[{"id": 1}]', b"null", b""])
def test_the_paths_and_each_form_of_success(web, body):
    assert web.ask() is None
    web.reply = 200, {}, body
    web.ask(submit)
    assert web.paths == ["/t1/getwritings/s3cret+Token%2F42", "/t1/submit/s3cret+Token%2F42/2"]


@pytest.mark.parametrize("body", [b"[]", b"<html>", b'{"error": 1}', ANSWER[:9]])
def test_any_other_reply_leaves_an_answer_in_doubt_and_is_not_retried(web, body):
    web.reply = 200, {}, body
    with pytest.raises(Fault) as fault:
        web.ask(submit)
    assert fault.value.arrived
    assert len(web.paths) == 1


@pytest.mark.parametrize(
    ("header", "wait"),
    [("7", 7), ("999999", 3600), ("-1", 0), ("soon", 0), ("Fri, 31 Dec 99999 23:59:59 GMT", 0)],
)
def test_retry_after_is_heeded_within_reason(web, header, wait):
    web.reply = 429, {"retry-after": header}, b""
    with pytest.raises(Fault) as fault:
        web.ask(submit)
    assert (fault.value.retry_after, fault.value.arrived) == (wait, False)


def test_a_redirect_is_not_followed(web):
    web.reply = 307, {"location": "/elsewhere"}, b""
    with pytest.raises(Fault, match="HTTP 307") as fault:
        web.ask()
    assert "redirects are not followed" in fault.value.advice
    assert len(web.paths) == 1


@pytest.mark.parametrize("reply", [({}, b" " * 2000), ({"content-length": "2000"}, b" ")])
def test_a_huge_reply_is_refused_as_sent_or_as_announced(web, reply, monkeypatch):
    monkeypatch.setattr(http, "LARGEST_REPLY", 1000)
    web.reply = 200, *reply
    with pytest.raises(Fault, match="a reply of over"):
        web.ask()


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")
def test_a_self_signed_server_sees_the_token_only_once_it_is_trusted(web, monkeypatch):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=mock"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    web.socket, web.scheme = context.wrap_socket(web.socket, server_side=True), "https"
    with pytest.raises(Fault, match="CERTIFICATE_VERIFY_FAILED") as fault:
        web.ask()
    assert not fault.value.arrived
    assert not web.paths
    monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
    assert web.ask() is None


def test_a_compressed_reply_is_read_and_its_true_size_is_limited(web, monkeypatch):
    web.reply = 200, {"content-encoding": "gzip"}, gzip.compress(b"[]" + b" " * 2000)
    assert web.ask() is None
    monkeypatch.setattr(http, "LARGEST_REPLY", 1000)
    with pytest.raises(Fault, match="a reply of over"):
        web.ask()
    web.reply = 200, {"content-encoding": "gzip, gzip"}, gzip.compress(web.reply[2])
    with pytest.raises(Fault, match="not asked for"):
        web.ask()


def test_a_connection_that_the_server_closed_unannounced_is_not_posted_on(web):
    web.reply = 200, {"connection": "keep-alive", "content-length": "0"}, b""

    async def twice(client):
        await submit(client)
        time.sleep(0.3)  # as a commit holds the event loop
        await submit(client)

    web.ask(twice)
    assert len(web.paths) == 2


@pytest.fixture
def proxied(web, monkeypatch, tmp_path):
    """`web` is the environment's proxy, so the name that is asked for is never looked up."""
    (tmp_path / "netrc").write_text("default login me password private")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("no_proxy", "other.invalid")
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"127.0.0.1:{web.server_port}")
    return web


def test_a_proxy_is_used_beyond_loopback_and_netrc_never(proxied):
    proxied.ask(url="http://erisk.invalid")
    proxied.ask()
    assert [path.partition("/getwritings")[0] for path in proxied.paths] == [
        "http://erisk.invalid",
        "/t1",
    ]
    assert not proxied.passwords


def test_an_answer_that_the_proxy_turns_away_was_not_tried(proxied):
    proxied.reply = 407, {}, b""
    with pytest.raises(Fault, match="the proxy says 407") as fault:
        proxied.ask(submit, "https://erisk.invalid")
    assert not fault.value.arrived


@pytest.mark.parametrize("reply", [None, (200, {}, b"")], ids=["before the tunnel", "inside it"])
def test_an_answer_that_the_proxy_drops_was_not_tried(proxied, reply):
    async def twice(client):
        for _ in range(2):
            with pytest.raises(Fault, match="no connection") as fault:
                await submit(client)
            assert not fault.value.arrived

    proxied.reply = reply
    proxied.ask(twice, "https://erisk.invalid")
    assert proxied.paths == ["erisk.invalid:443"] * 2


def test_an_answer_that_the_server_drops_was_tried(web):
    web.reply = None
    with pytest.raises(Fault, match="lost") as fault:
        web.ask(submit)
    assert (fault.value.arrived, fault.value.refused, len(web.paths)) == (True, False, 1)


@pytest.mark.parametrize(("status", "refused"), [(400, True), (408, False), (504, False)])
def test_only_the_servers_own_no_is_a_refusal(web, status, refused):
    web.reply = status, {}, b""
    with pytest.raises(Fault) as fault:
        web.ask(submit)
    assert (fault.value.arrived, fault.value.refused) == (True, refused)


def test_no_cookie_is_sent_back(web):
    async def twice(client):
        return [await client.get_round() for _ in range(2)]

    web.reply = 200, {"set-cookie": "a=b"}, b"[]"
    assert (web.ask(twice), web.passwords) == ([None, None], [])


@pytest.mark.parametrize("status", [200, 302, 403, 500])
def test_an_echoed_token_reaches_no_message_or_log(web, status, caplog):
    web.reply = status, {"location": f"/{TOKEN}"}, f"<p>{TOKEN}</p>".encode()
    with caplog.at_level(logging.DEBUG), pytest.raises(Fault) as fault:
        web.ask()
    assert "s3cret" not in fault.value.explained("url") + caplog.text


def test_https_to_a_plain_server_is_named(web):
    web.scheme = "https"
    with pytest.raises(Fault, match="TLS fails") as fault:
        web.ask()
    assert (fault.value.advice, fault.value.arrived) == ("check that the server takes https", False)


def test_a_reply_that_is_cut_off_is_named(web):
    web.reply = 200, {"content-length": "99"}, b"[]"
    with pytest.raises(Fault, match="cut off"):
        web.ask()
