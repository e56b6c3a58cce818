"""What no well-behaved client library will do for us."""

import json
import subprocess
import sys

import pytest

from tests.support.editor import PATIENCE, SERVER


class RawClient:
    def __init__(self, process):
        self.process = process

    def send(self, body=None, **message):
        body = body or json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def ask(self, body=None, **message):
        self.send(body, **message)
        name, length = self.process.stdout.readline().split(b":")
        assert name == b"Content-Length"
        while self.process.stdout.readline().strip():
            pass
        return json.loads(self.process.stdout.read(int(length)))


@pytest.fixture
def start():
    processes = []

    def start(command=SERVER, parent=None):
        processes.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        client = RawClient(processes[-1])
        params = {"processId": parent, "capabilities": {}}
        assert "result" in client.ask(id=0, method="initialize", params=params)
        return client

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def test_malformed_messages_are_answered_and_survived(start):
    client = start()
    assert client.ask(b"{not json")["error"]["code"] == -32700
    reply = client.ask(id=1, method="textDocument/hover", params={"position": 3})
    assert (reply["id"], reply["error"]["code"]) == (1, -32602)
    assert client.ask(id=2, method="no/such", params={})["error"]["code"] == -32601
    assert client.ask(id=3, method="shutdown")["result"] is None
    assert client.ask(id=4, method="shutdown")["error"]["code"] == -32600
    client.send(method="exit")
    assert client.process.wait(PATIENCE) == 0


def test_a_stray_print_goes_to_stderr(start, capfd):
    program = (
        "from pallas_ls.cli.main import main; from pallas_ls.server.session import Session;"
        "Session._settings_changed = lambda *_: print('stray', flush=True); main([])"
    )
    start([sys.executable, "-c", program])
    assert capfd.readouterr().err == "stray\n"


def test_it_exits_with_its_parent(start):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        client = start(parent=parent.pid)
        parent.communicate(b"\n")
    assert client.process.wait(PATIENCE) == 1
