"""The control protocol's frames and fields, for tests that play one end of it over TCP."""

import contextlib
import signal
import socket
import struct
import threading
import time

HOST = "127.0.0.1"
HEARTBEAT, GREETING, REFUSAL, PLAN = range(4)
PROOF, CAPS, KEYED_PORT_LIST, PROBE, PROBE_REPORT, PORT_LIST = 9, 10, 12, 14, 15, 128
LIST_OFFSET = 10000


def free_port():
    """One whose port list's port is free too."""
    while True:
        with socket.create_server((HOST, 0)) as own, contextlib.suppress(OSError, OverflowError):
            port = own.getsockname()[1]
            socket.create_server((HOST, port + LIST_OFFSET)).close()
            return port


def header(kind, size):
    return b"RDMB" + struct.pack(">I", kind << 24 | size)


def frame(kind, body=b""):
    return header(kind, len(body)) + body


def field(name, value):
    data = struct.pack(">q", value) if isinstance(value, int) else value
    return bytes([0, len(name)]) + name.encode() + struct.pack(">I", len(data)) + data


def fields(body):
    found = {}
    while body:
        start = 6 + body[1]
        end = start + int.from_bytes(body[start - 4:start], "big")
        found[body[2:start - 4].decode()] = body[start:end]
        body = body[end:]
    return found


def read_frame(stream):
    """Its type and body, or None at the end of the stream."""
    with contextlib.suppress(ConnectionResetError):
        if head := stream.read(8):
            return head[4], stream.read(int.from_bytes(head[5:], "big"))
    return None


def frames(stream):
    """All but the heartbeats."""
    return (found for found in iter(lambda: read_frame(stream), None) if found[0] != HEARTBEAT)


class MadeUpPeers:
    """For a product.Case whose server has self.port."""

    def connect(self, port=None):
        return self.enterContext(socket.create_connection((HOST, port or self.port), timeout=20))

    def record(self, client_arguments, server_arguments, until):
        """What a real client and a real server send, up to the client's message of that type."""
        listener = self.enterContext(socket.create_server((HOST, 0)))
        port = free_port()
        server = self.server(f"--tcp -p {port} --timeout 30 {server_arguments}")
        client = self.start(f"{client_arguments} {HOST} --tcp -p {listener.getsockname()[1]} --timeout 30")
        near, far = self.enterContext(listener.accept()[0]), self.connect(port)
        from_client, from_server = (frames(self.enterContext(end.makefile("rb"))) for end in (near, far))
        asked, answered = [], []
        for kind, body in from_client:
            asked.append(frame(kind, body))
            if kind == until:
                break
            far.sendall(asked[-1])
            answered.append(frame(*next(from_server)))
            near.sendall(answered[-1])
        for process in client, server:
            process.signal(signal.SIGKILL)
        return asked, answered

    def opening(self, arguments="bw -s 64 -n 20 --warmup 0"):
        """A real client's greeting, caps and first plan."""
        asked, _ = self.record(arguments, "", PLAN)
        return asked[0], asked[1], asked[-1]

    def keep_alive(self, connection):
        done = threading.Event()

        def beat():
            with contextlib.suppress(OSError):
                while not done.wait(0.2):
                    connection.sendall(frame(HEARTBEAT))

        thread = threading.Thread(target=beat)
        thread.start()
        self.addCleanup(thread.join)
        self.addCleanup(done.set)

    def refusal(self, connection):
        with connection.makefile("rb") as stream:
            deadline = time.monotonic() + 20
            while (found := read_frame(stream)) and found[0] != REFUSAL and time.monotonic() < deadline:
                pass
        self.assertTrue(found and found[0] == REFUSAL, "the server keeps the connection")
        return found[1].decode()
