//! The values and texts that are worth trying on any program.

pub const SMALL_NUMBERS: &[&str] = &["1", "2", "3", "0", "4", "5", "8", "10", "16"];
pub const ODD_NUMBERS: &[&str] = &[
    "-1",
    "-2",
    "7",
    "15",
    "17",
    "31",
    "32",
    "63",
    "64",
    "80",
    "100",
    "127",
    "128",
    "255",
    "256",
    "1000",
    "65536",
    "2147483647",
    "2147483648",
    "9223372036854775807",
    "18446744073709551616",
    "+3",
    "007",
    "0x10",
    "1.5",
    "-0.25",
    "1e3",
    "2k",
];
pub const URLS: &[&str] = &[
    "https://example.com/",
    "https://example.com/a/b.html?c=1#d",
    "http://example.org:81/a/",
];
pub const ODD_WORDS: &[&str] = &[
    "",
    " ",
    "-",
    "--",
    ",",
    ";",
    "\t",
    ":",
    "|",
    ".",
    "*",
    "a",
    "Z",
    "a b",
    "a,b",
    "a=b",
    "Hello",
    "hello world",
    "é",
    "日本語",
    "\"",
    "\\",
    "%s",
    "a\nb",
    "true",
    "missing.txt",
    "no/such/file",
    "out.txt",
    "--no-such-option",
    "#1",
    "#ff8000",
];
/// How the names of some conventional variables end, with values for them.
pub const VARIABLE_VALUES: &[(&str, &[&str])] = &[
    (
        "COLORS",
        &[
            "rs=0:di=01;34:ln=01;36:or=40;31:ex=01;32:*.c=33:*.md=04;35",
            "no=00:fi=37:di=38;5;33:ln=target:mi=05:*.txt=38;2;10;20;30",
            "di=32",
        ],
    ),
    ("COLUMNS", &["20", "40", "132"]),
    ("LINES", &["5", "12"]),
    ("CHARSET", &["utf-8", "ascii", "latin1"]),
    ("EDITOR", &["true", "false", "cat"]),
    ("VISUAL", &["true", "false", "cat"]),
    ("PAGER", &["cat"]),
];
/// How the words start that an option or its placeholder is often named with, and values for such an option.
pub const OPTION_VALUES: &[(&[&str], &[&str])] = &[
    (
        &["date", "time", "since", "until"],
        &["2001-02-03", "2019-06-08 13:20:00", "2099-12-25"],
    ),
    (&["dur", "interval"], &["1s", "5min", "2h", "1d", "2weeks"]),
    (
        &["size", "bytes"],
        &["1k", "2K", "1M", "10b", "+20b", "-1k"],
    ),
    (
        &["range", "fields", "lines"],
        &["1-3", "2-", "1,3", "2:4", ":2"],
    ),
    (
        &["regex", "pattern"],
        &["^a", "e$", "[0-9]+", "(a|b).", r"\w+\.t"],
    ),
    (&["glob", "pattern"], &["*.txt", "*a*", "b?", "[a-m]*"]),
    (&["sep", "delim"], &[",", ";", "\t", "|", " ", "::"]),
    (
        &["encoding", "charset"],
        &["utf-8", "latin1", "ascii", "utf-16le"],
    ),
    (&["color", "colour"], &["red", "blue", "#ff8000", "255,0,0"]),
    (
        &["format", "fmt"],
        &["%d", "%s", "%5.2f", "%Y-%m-%d", "<{}>"],
    ),
    (&["command", "cmd"], &["cat", "echo"]),
];
/// Every printable character of ASCII, and a few from Latin-1 and beyond.
pub const EVERY_CHARACTER: &[u8] = concat!(
    " !\"#$%&'()*+,-./0123456789:;<=>?@\nABCDEFGHIJKLMNOPQRSTUVWXYZ[\\]^_`\nabcdefghijklmnopqrstuvwxyz{|}~\n",
    "\u{a1}\u{c4}\u{df}\u{e9}\u{ff}\u{100}\u{3b1}\u{416}\u{20ac}\n"
)
.as_bytes();
/// Small texts of the common kinds: prose, tables, JSON, numbers, settings and binary data.
pub const TEXTS: &[&[u8]] = &[
    b"hello world\n",
    EVERY_CHARACTER,
    b"",
    b"The quick brown fox jumps over the lazy dog.\n\n  Pack my box\twith 5 dozen jugs!\nEND",
    b"name,count,price\npear,3,1.25\nApple,10,0.5\npear,-4,2\n",
    b"{\"a\": [1, 2.5, null], \"b\": {\"c\": \"text\", \"d\": true}}\n",
    b"3\n1\n2\n2\n10\n",
    b"1 4\n2 9\n3 2\n",
    b"4 1 7\n2 8 5\n",
    b"1,4\n2,9\n3,2\n",
    b"pear 3\nfig 10\npear 1\n",
    b"a=1\nb=two\n",
    "caf\u{e9} \u{3b1}\u{3b2} \u{65e5}\u{672c} \u{1f600}\r\n".as_bytes(),
    b"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01\x1b\x7f\x80\xfe\xff",
];
