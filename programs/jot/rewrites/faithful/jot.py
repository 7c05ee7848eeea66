"""jot, on the standard library's server, which wakes twice a second."""

import re
import signal
import socket
import socketserver
import sys
import time

notes: dict[bytes, bytes] = {}
refuses = sys.argv[1:2] == ["-r"]


def receive(line: socket.socket) -> tuple[bytes, bytes]:
    request = b""
    while len(request) < 4096 and (more := line.recv(4096 - len(request))):
        request += more
        head, gap, body = request.partition(b"\r\n\r\n")
        stated = re.search(rb"\r\nContent-Length: (\d*)", head)
        digits = stated[1] if stated else b""
        length = 4096 if len(digits) > 4 else int(digits or 0)
        if gap and b"\0" not in head and length <= len(body):
            return head, body[:length]
    return b"", b""


def answer(head: bytes, body: bytes) -> tuple[int, bytes]:
    start = re.match(rb"(PUT|GET|DELETE) /([a-z]{1,20}) ", head)
    if not start:
        return 400, b""
    method, name = start.groups()
    is_new = name not in notes
    if method == b"PUT":
        if len(notes) == 16 if is_new else refuses:
            return 507 if is_new else 409, b""
        notes[name] = body
        return 201 if is_new else 200, b""
    if is_new:
        return 404, b""
    if method == b"DELETE":
        del notes[name]
    return 200, notes.get(name, b"")


class Handler(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        status, body = answer(*receive(self.request))
        date = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime())
        self.request.sendall(
            f"HTTP/1.0 {status} \r\nDate: {date}\r\nContent-Length: {len(body)}\r\n\r\n".encode()
            + body
        )
        print(f"{status} to 127.0.0.1:{self.client_address[1]}")


def main(args: list[str]) -> int:
    if (
        len(args) != 1 + refuses
        or not re.fullmatch("[0-9]{1,5}", args[-1])
        or int(args[-1]) > 65535
    ):
        print(
            "Usage: jot [-r] PORT",
            file=sys.stdout if args == ["--help"] else sys.stderr,
        )
        return 0 if args == ["--help"] else 2
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with socketserver.TCPServer(("127.0.0.1", int(args[-1])), Handler) as server:
        print(f"listening on 127.0.0.1:{server.server_address[1]}")
        try:
            server.serve_forever()
        except KeyboardInterrupt:
            print(f"{len(notes)} notes")
    return 0


sys.exit(main(sys.argv[1:]))
