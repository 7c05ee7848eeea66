"""shelf in Python: keeps a tagged reading list. All text is handled as bytes."""

import os
import sys
from collections.abc import Callable, Iterable

REFUSED, USAGE, IO, MALFORMED = 1, 2, 3, 4
MAX_NUMBER = 99_999
# bytes.strip() would also take vertical tabs, which count as control characters.
SPACE = b" \t\n\f\r"

# Short name, long name, the name of the value (empty for a switch), and help.
Flag = tuple[str, str, str, str]


class Failure(Exception):
    def __init__(self, status: int, message: bytes) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message


def invalid(what: bytes, value: bytes) -> Failure:
    return Failure(USAGE, b"invalid %s '%s'" % (what, value))


def cannot(verb: bytes, path: bytes) -> Failure:
    return Failure(IO, b"cannot %s '%s'" % (verb, path))


def parse_number(what: bytes, value: bytes, low: int, high: int = MAX_NUMBER) -> int:
    digits = value.lstrip(b"0") or b"0"
    if not value.isdigit() or len(digits) > 5 or not low <= int(digits) <= high:
        raise invalid(what, value)
    return int(digits)


def parse_text(what: bytes, value: bytes) -> bytes:
    text = value.strip(SPACE)
    forbidden = any(byte < 32 or byte in b"|\x7f" for byte in text)
    if forbidden or (what == b"title" and not text):
        raise invalid(what, value)
    return text


def parse_tags(values: Iterable[bytes]) -> set[bytes]:
    tags = set()
    for value in values:
        if len(value) > 20 or not value.replace(b"-", b"a").isalnum():
            raise invalid(b"tag", value)
        tags.add(value.lower())
    return tags


def count_books(count: int) -> bytes:
    return b"1 book" if count == 1 else b"%d books" % count


class Book:
    def __init__(
        self, title: bytes, author: bytes, pages: bytes, tags: Iterable[bytes]
    ) -> None:
        self.id = 0
        self.done = False
        self.rating = 0
        self.title = parse_text(b"title", title)
        self.author = parse_text(b"author", author)
        self.pages = parse_number(b"page count", pages, 0)
        self.tags = parse_tags(tags)

    def name(self) -> bytes:
        return self.title + b" by " + self.author if self.author else self.title

    def state(self) -> bytes:
        return b"done" if self.done else b"unread"

    def tag_list(self, prefix: bytes) -> bytes:
        return b"".join(prefix + tag for tag in sorted(self.tags))

    def notice(self, verb: bytes) -> bytes:
        return b"%s %d: %s%s\n" % (verb, self.id, self.name(), self.tag_list(b" #"))

    def plain(self) -> bytes:
        start = b"%3d %-6s %-5s " % (self.id, self.state(), b"*" * self.rating)
        pages = b" (%d p.)" % self.pages if self.pages else b""
        return start + self.name() + pages + self.tag_list(b" #") + b"\n"

    def markdown(self) -> bytes:
        return b"- [%s] %s\n" % (b"x" if self.done else b" ", self.name())

    def entry(self) -> bytes:
        tags = self.tag_list(b" ")
        return b"%s | %s | %d |%s\n" % (self.title, self.author, self.pages, tags)

    def record(self) -> bytes:
        return b"%d | %s | %d | %s" % (self.id, self.state(), self.rating, self.entry())


LAYOUTS: dict[bytes, Callable[[Book], bytes]] = {
    b"plain": Book.plain,
    b"markdown": Book.markdown,
    b"text": Book.entry,
    b"ids": lambda book: b"%d\n" % book.id,
}

SORT_KEYS: dict[bytes, Callable[[Book], tuple[int, bytes]]] = {
    b"id": lambda book: (book.id, b""),
    b"title": lambda book: (0, book.title.lower()),
    b"author": lambda book: (not book.author, book.author.lower()),
    b"pages": lambda book: (book.pages, b""),
    b"rating": lambda book: (-book.rating, b""),
}


def layout(name: bytes) -> Callable[[Book], bytes]:
    if name not in LAYOUTS:
        raise invalid(b"format", name)
    return LAYOUTS[name]


def parse_entry(fields: list[bytes]) -> Book:
    if len(fields) > 4:
        raise Failure(MALFORMED, b"too many fields")
    title, author, pages, tags = fields + [b""] * (4 - len(fields))
    return Book(title, author, pages or b"0", filter(None, tags.split(b" ")))


def parse_record(fields: list[bytes]) -> Book:
    if len(fields) < 3:
        raise Failure(MALFORMED, b"too few fields")
    number = parse_number(b"id", fields[0], 1)
    if fields[1] not in (b"done", b"unread"):
        raise invalid(b"state", fields[1])
    rating = parse_number(b"rating", fields[2], 0, 5)
    book = parse_entry(fields[3:])
    book.id, book.done, book.rating = number, fields[1] == b"done", rating
    return book


def parse_books(name: bytes, text: bytes, *, records: bool) -> list[Book]:
    books: list[Book] = []
    for number, line in enumerate(text.split(b"\n"), 1):
        if line.strip(SPACE)[:1] in (b"", b"#"):
            continue
        fields = [field.strip(SPACE) for field in line.split(b"|")]
        try:
            book = parse_record(fields) if records else parse_entry(fields)
            if records and books and books[-1].id >= book.id:
                raise Failure(MALFORMED, b"ids must increase")
        except Failure as failure:
            message = b"%s:%d: %s" % (name, number, failure.message)
            raise Failure(MALFORMED, message) from None
        books.append(book)
    return books


def write_file(path: bytes, text: bytes) -> None:
    try:
        with open(path, "wb") as file:
            file.write(text)
    except OSError:
        raise cannot(b"write", path) from None


class Arguments:
    def __init__(self) -> None:
        self.options: dict[str, list[bytes]] = {}
        self.operands: list[bytes] = []

    def __contains__(self, name: str) -> bool:
        return name in self.options

    def last(self, name: str, default: bytes = b"") -> bytes:
        return self.options.get(name, [default])[-1]

    def ids(self) -> list[int]:
        return sorted({parse_number(b"id", value, 1) for value in self.operands})


class Shelf:
    def __init__(self, args: Arguments, *, load: bool = True) -> None:
        self.folder = b""
        self.path = args.last("file", os.environb.get(b"SHELF_FILE", b""))
        if not self.path and "file" not in args:
            home = os.environb.get(b"HOME")
            if not home:
                raise Failure(USAGE, b"HOME is not set; use --file")
            self.folder = home + b"/.shelf"
            self.path = self.folder + b"/list.txt"
        self.books = parse_books(self.path, self.read(), records=True) if load else []

    def read(self) -> bytes:
        try:
            with open(self.path, "rb") as file:
                return file.read()
        except FileNotFoundError:
            return b""
        except OSError:
            raise cannot(b"read", self.path) from None

    def save(self) -> None:
        if self.folder and not os.path.lexists(self.folder):
            try:
                os.mkdir(self.folder)
            except OSError:
                raise cannot(b"write", self.path) from None
        write_file(self.path, b"".join(book.record() for book in self.books))

    def get(self, number: int) -> Book:
        for book in self.books:
            if book.id == number:
                return book
        raise Failure(REFUSED, b"no book with id %d" % number)

    def twin(self, book: Book) -> Book | None:
        key = book.title.lower(), book.author.lower()
        for other in self.books:
            if (other.title.lower(), other.author.lower()) == key:
                return other
        return None

    def push(self, book: Book) -> None:
        book.id = self.books[-1].id + 1 if self.books else 1
        if book.id > MAX_NUMBER:
            raise Failure(REFUSED, b"no ids left")
        self.books.append(book)


def run_add(args: Arguments) -> bytes:
    tags = args.options.get("tag", [])
    book = Book(args.operands[0], args.last("author"), args.last("pages", b"0"), tags)
    shelf = Shelf(args)
    if twin := shelf.twin(book):
        raise Failure(REFUSED, b"already listed as %d: %s" % (twin.id, twin.name()))
    shelf.push(book)
    shelf.save()
    return book.notice(b"Added")


def run_list(args: Arguments) -> bytes:
    if "done" in args and "unread" in args:
        raise Failure(USAGE, b"--done and --unread exclude each other")
    tags = parse_tags(args.options.get("tag", []))
    key = args.last("sort", b"id")
    if key not in SORT_KEYS:
        raise invalid(b"sort key", key)
    limit = parse_number(b"limit", args.last("limit", b"%d" % MAX_NUMBER), 1)
    show = layout(args.last("format", os.environb.get(b"SHELF_FORMAT") or b"plain"))
    needle = args.last("search").lower()
    books = [
        book
        for book in Shelf(args).books
        if ("unread" if book.done else "done") not in args
        and tags <= book.tags
        and (needle in book.title.lower() or needle in book.author.lower())
    ]
    books.sort(key=SORT_KEYS[key])
    if "reverse" in args:
        books.reverse()
    return b"".join(map(show, books[:limit]))


def run_done(args: Arguments) -> bytes:
    ids = args.ids()
    rating = 0
    if "rating" in args:
        rating = parse_number(b"rating", args.last("rating"), 1, 5)
    shelf = Shelf(args)
    output = b""
    for book in map(shelf.get, ids):
        output += book.notice(b"Reread" if book.done else b"Finished")
        book.done = True
        book.rating = rating or book.rating
    shelf.save()
    return output


def run_tag(args: Arguments) -> bytes:
    number = parse_number(b"id", args.operands[0], 1)
    tags = parse_tags(args.operands[1:])
    shelf = Shelf(args)
    book = shelf.get(number)
    book.tags = book.tags - tags if "delete" in args else book.tags | tags
    shelf.save()
    return book.notice(b"Tagged")


def run_remove(args: Arguments) -> bytes:
    ids = args.ids()
    shelf = Shelf(args)
    output = b"".join(shelf.get(number).notice(b"Removed") for number in ids)
    shelf.books = [book for book in shelf.books if book.id not in ids]
    shelf.save()
    return output


def run_import(args: Arguments) -> bytes:
    shelf = Shelf(args)
    path = args.operands[0]
    try:
        with open(0 if path == b"-" else path, "rb") as file:
            text = file.read()
    except OSError:
        raise cannot(b"read", path) from None
    added = skipped = 0
    for book in parse_books(b"stdin" if path == b"-" else path, text, records=False):
        if shelf.twin(book):
            skipped += 1
        else:
            shelf.push(book)
            added += 1
    if added:
        shelf.save()
    note = b", skipped %d already listed" % skipped if skipped else b""
    return b"Imported %s%s\n" % (count_books(added), note)


def run_export(args: Arguments) -> bytes:
    show = layout(args.last("format", b"text"))
    books = Shelf(args).books
    path = args.operands[0]
    text = b"".join(map(show, books))
    if path == b"-":
        return text
    if "force" not in args and os.path.lexists(path):
        raise Failure(REFUSED, b"'%s' exists; use --force" % path)
    write_file(path, text)
    return b"Exported %s to %s\n" % (count_books(len(books)), path)


def run_stats(args: Arguments) -> bytes:
    books = Shelf(args).books
    done = [book for book in books if book.done]
    pages = sum(book.pages for book in done), sum(book.pages for book in books)
    output = b"Books:  %d of %d done\n" % (len(done), len(books))
    output += b"Pages:  %d of %d read\n" % pages
    if ratings := [book.rating for book in books if book.rating]:
        mean = divmod((sum(ratings) * 10 + len(ratings) // 2) // len(ratings), 10)
        output += b"Rating: %d.%d from %s\n" % (*mean, count_books(len(ratings)))
    counts: dict[bytes, int] = {}
    for book in books:
        for tag in book.tags:
            counts[tag] = counts.get(tag, 0) + 1
    for tag in sorted(counts, key=lambda tag: (-counts[tag], tag)):
        output += b"#%s: %s\n" % (tag, count_books(counts[tag]))
    return output


def run_clear(args: Arguments) -> bytes:
    shelf = Shelf(args, load="force" not in args)
    if unread := sum(not book.done for book in shelf.books):
        raise Failure(REFUSED, count_books(unread) + b" still unread; use --force")
    try:
        os.unlink(shelf.path)
    except FileNotFoundError:
        return b"Nothing to clear\n"
    except OSError:
        raise cannot(b"remove", shelf.path) from None
    return b"Cleared the list\n"


def run_help(args: Arguments) -> bytes:
    return help_text(find_command(args.operands[0]) if args.operands else "")


# For each command: its operands, its summary and its function.
COMMANDS: dict[str, tuple[str, str, Callable[[Arguments], bytes]]] = {
    "add": ("TITLE", "Add a book", run_add),
    "list": ("", "Show books", run_list),
    "done": ("ID...", "Mark books as finished", run_done),
    "tag": ("ID TAG...", "Change a book's tags", run_tag),
    "remove": ("ID...", "Remove books", run_remove),
    "import": ("FILE", "Add the books in a file", run_import),
    "export": ("FILE", "Write the books to a file", run_export),
    "stats": ("", "Summarise the list", run_stats),
    "clear": ("", "Delete the list file", run_clear),
    "help": ("[COMMAND]", "Describe a command", run_help),
}

GLOBAL_FLAGS: list[Flag] = [
    ("f", "file", "FILE", "keep the list in FILE"),
    ("h", "help", "", "print help and exit"),
    ("V", "version", "", "print the version and exit"),
]

FLAGS: dict[str, list[Flag]] = {
    "add": [
        ("a", "author", "NAME", "set the author"),
        ("p", "pages", "N", "set the number of pages"),
        ("t", "tag", "TAG", "attach TAG; may be repeated"),
    ],
    "list": [
        ("t", "tag", "TAG", "only books with TAG; may be repeated"),
        ("q", "search", "TEXT", "only books with TEXT in the title or author"),
        ("d", "done", "", "only finished books"),
        ("u", "unread", "", "only unread books"),
        ("s", "sort", "KEY", "sort by id, title, author, pages or rating"),
        ("r", "reverse", "", "reverse the order"),
        ("n", "limit", "N", "show at most N books"),
        ("F", "format", "FORMAT", "print as plain, markdown, text or ids"),
    ],
    "done": [("r", "rating", "N", "rate the books from 1 to 5")],
    "tag": [("d", "delete", "", "take the tags off instead")],
    "export": [
        ("F", "format", "FORMAT", "write as text, markdown, plain or ids"),
        ("y", "force", "", "replace FILE if it exists"),
    ],
    "clear": [("y", "force", "", "even if the list has unread books or is damaged")],
}


def find_command(word: bytes) -> str:
    name = word.decode("latin-1")
    if name not in COMMANDS:
        raise Failure(USAGE, b"unknown command '%s'" % word)
    return name


def find_flag(command: str, word: bytes) -> Flag:
    for flag in FLAGS.get(command, []) + GLOBAL_FLAGS:
        if word.decode("latin-1") in ("-" + flag[0], "--" + flag[1]):
            return flag
    raise Failure(USAGE, b"unknown option '%s'" % word)


def help_text(command: str) -> bytes:
    if command:
        operands, summary, _ = COMMANDS[command]
        lines = [f"Usage: shelf {command} [OPTION]... {operands}".rstrip(), summary]
    else:
        lines = ["Usage: shelf [OPTION]... COMMAND [ARGUMENT]..."]
        lines += ["Keep a tagged reading list", "", "Commands:"]
        lines += [f"  {name:<8}{about[1]}" for name, about in COMMANDS.items()]
    lines += ["", "Options:"]
    for short, long, value, about in FLAGS.get(command, []) + GLOBAL_FLAGS:
        lines.append(f"  -{short}, --{long + ' ' + value:<16}{about}")
    return "\n".join(lines).encode() + b"\n"


def check_operands(pattern: str, operands: list[bytes]) -> None:
    names = pattern.split()
    if len(operands) < len(names) and not pattern.startswith("["):
        raise Failure(USAGE, b"missing " + names[len(operands)].rstrip(".").encode())
    if len(operands) > len(names) and not pattern.endswith("..."):
        raise Failure(USAGE, b"unexpected argument '%s'" % operands[len(names)])


def run(words: list[bytes]) -> bytes:
    command = ""
    args = Arguments()
    only_operands = False
    while words:
        word = words.pop(0)
        if only_operands or word == b"-" or not word.startswith(b"-"):
            if command:
                args.operands.append(word)
            else:
                command = find_command(word)
            continue
        if word == b"--":
            only_operands = True
            continue
        name, equals, value = word.partition(b"=")
        _, long, value_name, _ = find_flag(command, name)
        if equals and not value_name:
            raise Failure(USAGE, f"option '--{long}' takes no value".encode())
        if value_name and not equals:
            if not words:
                raise Failure(USAGE, f"option '--{long}' needs a value".encode())
            value = words.pop(0)
        if long == "help":
            return help_text(command)
        if long == "version":
            return b"shelf 1.0.0\n"
        args.options.setdefault(long, []).append(value)
    if not command:
        raise Failure(USAGE, b"no command given")
    pattern, _, function = COMMANDS[command]
    check_operands(pattern, args.operands)
    return function(args)


def write_all(descriptor: int, text: bytes) -> bool:
    try:
        while text:
            text = text[os.write(descriptor, text) :]
    except OSError:
        return False
    return True


def main() -> int:
    try:
        if not write_all(1, run([os.fsencode(word) for word in sys.argv[1:]])):
            raise Failure(IO, b"cannot write to standard output")
    except Failure as failure:
        hint = b"Try 'shelf --help'.\n" if failure.status == USAGE else b""
        write_all(2, b"shelf: %s\n%s" % (failure.message, hint))
        return failure.status
    return 0


if __name__ == "__main__":
    sys.exit(main())
