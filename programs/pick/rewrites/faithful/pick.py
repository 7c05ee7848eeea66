"""pick, which draws the same screens by other means: row by row, in place, and with indexed colours."""

import os
import signal
import sys
import termios


def load(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            rows = file.read().split(b"\n")
    except OSError:
        return []
    rows = rows if rows[-1] else rows[:-1]
    return [
        "".join(chr(byte) if 32 <= byte < 127 else "?" for byte in row[:200])
        for row in rows[:1000]
    ]


def next_key(keyboard: int) -> bytes:
    key = os.read(keyboard, 1)
    if key != b"\x1b":
        return key
    if os.read(keyboard, 1) != b"[":
        return b""
    while (key := os.read(keyboard, 1)) < b"@":
        pass
    return {b"A": b"k", b"B": b"j"}.get(key, b"")


def choose(lines: list[str]) -> list[int]:
    keyboard = os.open("/dev/tty", os.O_RDONLY)
    mode = termios.tcgetattr(keyboard)
    mode[3] &= ~(termios.ICANON | termios.ECHO | termios.ISIG)
    termios.tcsetattr(keyboard, termios.TCSANOW, mode)
    cols, rows = os.get_terminal_size()
    height, last = max(rows - 1, 1), len(lines) - 1
    marked: set[int] = set()
    current, top, key = 0, 0, b""
    print("\x1b[?1049h", end="")
    while key not in (b"q", b"\n"):
        top = max(min(top, current), current - height + 1)
        for at in range(top, min(top + height, len(lines))):
            style = (";7" if at == current else "") + (
                ";38;5;2" if at in marked else ""
            )
            text = ("*" if at in marked else " ") + lines[at][: cols - 2]
            print(f"\x1b[{at - top + 1};1f\x1b[0m\x1b[K\x1b[0{style}m{text}", end="")
        status = f"{current + 1}/{len(lines)}, {len(marked)} marked"[: cols - 1]
        print(
            f"\x1b[{rows}d\r\x1b[0m\x1b[2K\x1b[1m{status}\x1b[22m", end="", flush=True
        )
        key = next_key(keyboard)
        marked ^= {current} if key == b" " else set()
        current = {
            b"j": min(current + 1, last),
            b"k": max(current - 1, 0),
            b"g": 0,
            b"G": last,
        }.get(key, current)
    print("\x1b[?1049l", end="")
    return [] if key == b"q" else sorted(marked or {current})


def main(args: list[str]) -> int:
    numbered, helps = args[:1] == ["-n"], args == ["--help"]
    if helps or len(args) != 1 + numbered:
        print("Usage: pick [-n] FILE", file=sys.stdout if helps else sys.stderr)
        return 0 if helps else 2
    lines = load(args[-1])
    if not lines:
        print("pick: nothing to pick from", file=sys.stderr)
        return 2
    labelled = [
        f"{number:3} {line}" if numbered else line
        for number, line in enumerate(lines, 1)
    ]
    chosen = choose(labelled) if os.isatty(1) else list(range(len(lines)))
    sys.stdout.writelines(lines[at] + "\n" for at in chosen)
    return 0 if chosen else 1


signal.signal(signal.SIGPIPE, signal.SIG_DFL)
sys.exit(main(sys.argv[1:]))
