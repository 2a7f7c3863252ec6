import asyncio
import logging
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from erisk_bot import client
from erisk_bot.client import Client, Fault
from erisk_bot.settings import Settings
from tests.support import TOKEN

ANSWER = b'[{"nick":"a","decision":0,"score":0.0}]'


class Scripted(HTTPServer):
    """Gives its `reply` to every request, and notes the paths."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.reply, self.paths, self.scheme = (200, {}, b"[]"), [], "http"

    def ask(self, request=lambda client: client.get_round()):
        async def asking():
            url = f"{self.scheme}://127.0.0.1:{self.server_port}/t1"
            opened = Client(Settings.only(url=url, token=TOKEN))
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
        status, headers, body = self.server.reply
        self.send_response_only(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET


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


@pytest.mark.parametrize(("header", "wait"), [("7", 7), ("999999", 3600), ("-1", 0), ("soon", 0)])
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
    monkeypatch.setattr(client, "LARGEST_REPLY", 1000)
    web.reply = 200, *reply
    with pytest.raises(Fault, match="a reply of over"):
        web.ask()


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")
def test_a_self_signed_server_never_sees_the_token(web):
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


@pytest.mark.parametrize("status", [200, 302, 403, 500])
def test_an_echoed_token_reaches_no_message_or_log(web, status, caplog):
    web.reply = status, {"location": f"/{TOKEN}"}, f"<p>{TOKEN}</p>".encode()
    with caplog.at_level(logging.DEBUG), pytest.raises(Fault) as fault:
        web.ask()
    assert "s3cret" not in fault.value.explained("url") + caplog.text
