"""Builds many edits into one Rust program, each behind a switch.

A function that an edit changes gets both bodies. A switch is a string in the
executable, so it is thrown by changing two bytes of a copy. That reaches the
programs that the executable embeds too, which no environment variable would.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

RUST = Language(tree_sitter_rust.language())


@dataclass
class Source:
    """A file, as the bodies of its functions and the text around them."""

    bodies: list[bytes]
    around: list[bytes]

    @staticmethod
    def parse(text: bytes) -> "Source":
        source = Source(bodies=[], around=[])
        end = 0
        for body in switchable_bodies(Parser(RUST).parse(text).root_node):
            source.around.append(text[end : body.start_byte])
            source.bodies.append(text[body.start_byte : body.end_byte])
            end = body.end_byte
        source.around.append(text[end:])
        return source


def switchable_bodies(node: Node) -> Iterator[Node]:
    """Leaves out constant functions, and those whose body decides their type."""
    if node.type != "function_item":
        for child in node.children:
            yield from switchable_bodies(child)
        return
    body = node.child_by_field_name("body")
    signature = b" ".join(child.text or b"" for child in node.children[:-1])
    head, _, returned = signature.rpartition(b" -> ")
    if body and b"const fn" not in signature and not (head and b"impl " in returned):
        yield body


def can_weave(original: bytes, edited: bytes) -> bool:
    return Source.parse(original).around == Source.parse(edited).around


def weave(original: bytes, edits: dict[int, bytes]) -> bytes:
    """Gives a file that behaves as `edits[n]` if switch `n` is thrown."""
    source = Source.parse(original)
    bodies = list(source.bodies)
    for number, edited in edits.items():
        is_thrown = b'std::hint::black_box("%s").ends_with("up")' % switch(number)
        for place, body in enumerate(Source.parse(edited).bodies):
            if body != source.bodies[place]:
                bodies[place] = b"{ if %s %s else %s }" % (
                    is_thrown,
                    body,
                    bodies[place],
                )
    return b"".join(text + body for text, body in zip(source.around, [*bodies, b""]))


def switch(number: int) -> bytes:
    return b"switch-%04d-no" % number


def throw(executable: bytes, number: int) -> bytes:
    if switch(number) not in executable:
        raise LookupError(f"the code behind switch {number} is not in the program")
    return executable.replace(switch(number), switch(number)[:-2] + b"up")
