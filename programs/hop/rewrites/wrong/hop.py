"""hop, which sends each request in two pieces."""

import os
import re
import socket
import sys

USAGE = "Usage: hop [-i] [-L] [-d DATA] PORT NAME"


def fail(status: int, message: str) -> int:
    print(message, file=sys.stderr)
    return status


def ask(port: int, name: bytes, data: bytes | None) -> bytes:
    with socket.socket() as line:
        line.connect(("127.0.0.1", port))
        length = b"" if data is None else b"Content-Length: %d\r\n" % len(data)
        line.sendall(
            b"%s /%s HTTP/1.0\r\n" % (b"GET" if data is None else b"POST", name)
        )
        line.sendall(b"User-Agent: hop\r\n%s\r\n%s" % (length, data or b""))
        return line.makefile("rb").read(65536)


def fetch(port: int, name: bytes, data: bytes | None, options: set[bytes]) -> int:
    redirects = 3 if b"-L" in options else 0
    while True:
        try:
            reply = ask(port, name, data)
        except ConnectionRefusedError:
            return fail(3, "hop: no connection")
        head, gap, body = reply.partition(b"\r\n\r\n")
        start = re.match(rb"HTTP/1\.1 (\d{3})(?!\d)", head)
        if not gap or not start or b"\0" in head:
            return fail(3, "hop: no reply")
        status, target = int(start[1]), re.search(rb"\r\nLocation: /([^\r]*)", head)
        if not (redirects and target and status in (301, 302, 303, 307)):
            sys.stdout.buffer.write(reply if b"-i" in options else body)
            return int(status >= 400)
        name, redirects = target[1], redirects - 1
        data = None if status <= 303 else data


def main(args: list[bytes]) -> int:
    options: set[bytes] = set()
    data = None
    while args and (
        args[0] in (b"-i", b"-L", b"--help") or (args[0] == b"-d" and args[1:])
    ):
        option = args.pop(0)
        if option == b"--help":
            print(USAGE)
            return 0
        options.add(option)
        data = args.pop(0) if option == b"-d" else data
    if (
        len(args) != 2
        or not re.fullmatch(rb"\d{1,5}", args[0])
        or not 0 < int(args[0]) < 65536
    ):
        return fail(2, USAGE)
    return fetch(int(args[0]), args[1], data, options)


sys.exit(main([os.fsencode(arg) for arg in sys.argv[1:]]))
