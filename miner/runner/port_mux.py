"""One port for OTLP over gRPC and over HTTP. An agent is given one endpoint, and its code picks the protocol."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from collector.common.http.server import Address

_HTTP2_PREFACE = b"PRI "


@contextmanager
def share_port(http: Address, grpc: Address) -> Iterator[Address]:
    class Forwarder(BaseRequestHandler):
        def handle(self) -> None:
            client: socket.socket = self.request
            with suppress(OSError):
                first = client.recv(len(_HTTP2_PREFACE), socket.MSG_WAITALL)
                with socket.create_connection(grpc if first == _HTTP2_PREFACE else http) as server:
                    server.sendall(first)
                    answers = threading.Thread(target=_copy, args=(server, client), daemon=True)
                    answers.start()
                    _copy(client, server)
                    answers.join()

    with ThreadingTCPServer((http.host, 0), Forwarder) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield Address(http.host, listener.server_address[1])
        finally:
            listener.shutdown()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
