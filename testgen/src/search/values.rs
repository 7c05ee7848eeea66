//! Draws the arguments and contents that seeds and mutations are made of.

use fastrand::Rng;

use crate::{
    Bytes, FilePath, Input, Node,
    harvest::{Document, Flag, Interface, Kind},
};

const MAX_INPUT: usize = 96 << 10;
const MAX_ARGS: usize = 16;
const MAX_STEPS: usize = 5;

/// How the names of variables start that a loader or an interpreter acts on before the program does, and
/// so differently for each rewrite. Perl and bash complain of an unknown locale, for one.
const FOR_RUNTIMES: &[&str] = &[
    "LD_",
    "GLIBC_",
    "MALLOC_",
    "LC_",
    "LANG",
    "BASH",
    "PERL",
    "PYTHON",
    "RUBY",
    "NODE_",
    "JAVA_",
    "JDK_",
    "_JAVA",
    "RUST_",
    "GODEBUG",
    "GOGC",
    "GOMAXPROCS",
    "GOCOVERDIR",
    "GCOV_",
    "LLVM_",
    "PATH",
    "IFS",
    "ENV",
    "SHELLOPTS",
    "PWD",
];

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
const ODD_WORDS: &[&str] = &[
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
];
/// Of ASCII, and some of Latin-1 and beyond.
pub const EVERY_CHARACTER: &[u8] = concat!(
    " !\"#$%&'()*+,-./0123456789:;<=>?@\nABCDEFGHIJKLMNOPQRSTUVWXYZ[\\]^_`\nabcdefghijklmnopqrstuvwxyz{|}~\n",
    "\u{a1}\u{c4}\u{df}\u{e9}\u{ff}\u{100}\u{3b1}\u{416}\u{20ac}\n"
)
.as_bytes();
pub const TEXTS: &[&[u8]] = &[
    b"hello world\n",
 EVERY_CHARACTER,
    b"",
    b"The quick brown fox jumps over the lazy dog.\n\n  Pack my box\twith 5 dozen jugs!\nEND",
    b"name,count,price\npear,3,1.25\nApple,10,0.5\npear,-4,2\n",
    b"{\"a\": [1, 2.5, null], \"b\": {\"c\": \"text\", \"d\": true}}\n",
    b"3\n1\n2\n2\n10\n",
    "caf\u{e9} \u{3b1}\u{3b2} \u{65e5}\u{672c} \u{1f600}\r\n".as_bytes(),
    b"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01\x1b\x7f\x80\xfe\xff",
];

/// Random draws from what is known about a program.
#[derive(Debug)]
pub struct Source<'a> {
    pub interface: &'a Interface,
    pub rng: Rng,
    /// Whether the program has been seen to draw a screen and wait for keys.
    pub is_full_screen: bool,
}

impl<'a> Source<'a> {
    pub fn new(interface: &'a Interface, seed: u64) -> Self {
        Self { interface, rng: Rng::with_seed(seed), is_full_screen: false }
    }

    pub fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    fn of<T: AsRef<[u8]>>(&mut self, choices: &[T]) -> Option<Bytes> {
        self.rng.choice(choices).map(|choice| choice.as_ref().into())
    }

    pub fn number(&mut self) -> Bytes {
        let numbers = if self.one_in(3) { ODD_NUMBERS } else { SMALL_NUMBERS };
        self.of(numbers).unwrap_or_default()
    }

    pub fn word(&mut self) -> Bytes {
        let documented = if self.one_in(2) { self.of(&self.interface.words) } else { None };
        documented.or_else(|| self.of(ODD_WORDS)).unwrap_or_default()
    }

    /// A sample, or a small text of a common kind. Of two samples the smaller is taken.
    pub fn document(&mut self) -> Document {
        let samples = &self.interface.samples;
        let drawn = [self.rng.choice(samples), self.rng.choice(samples)];
        match drawn.into_iter().flatten().min_by_key(|sample| sample.content.len()).filter(|_| !self.one_in(3)) {
            Some(sample) => sample.clone(),
            None => Document::new("in.txt", self.of(TEXTS).unwrap_or_default()),
        }
    }

    /// A value for `flag`, or an operand. A file that it names is added to `input`.
    pub fn value(&mut self, flag: Option<&Flag>, input: &mut Input) -> Bytes {
        let drawn = match (self.rng.u32(..20), flag) {
            (0..=11, Some(Flag { kind: Kind::Number, values, .. })) if values.is_empty() || !self.one_in(3) => None,
            (0..=5, Some(Flag { kind: Kind::File, .. })) => self.file(input),
            (..=11, Some(Flag { kind: Kind::File, .. })) if !self.interface.assets.is_empty() => self.asset(),
            (0..=7, Some(Flag { kind: Kind::Folder, .. })) => self.of(&[".", "dir", "missing"]),
            (0..=6, Some(flag)) => self.of(&flag.values),
            (7, Some(flag)) => self.of(&flag.words),
            (0..=3, None) | (8..=9, _) => self.file(input),
            (4..=6, None) | (10..=11, _) => self.word_from(input),
            (12, _) => self.asset(),
            (13, _) => self.rng.choice(input.files.keys()).map(|path| path.relative().clone()),
            (14..=16, _) => Some(self.word()),
            _ => None,
        };
        drawn.unwrap_or_else(|| self.number())
    }

    /// Gives the last step a value for each of `operands`.
    pub fn add_operands(&mut self, operands: &[Flag], input: &mut Input) {
        for operand in operands {
            let value = match operand.kind {
                Kind::File => self.file(input).unwrap_or_default(),
                Kind::Unknown if operand.values.is_empty() => self.value(None, input),
                _ => self.value(Some(operand), input),
            };
            input.steps.last_mut().into_iter().for_each(|step| step.args.push(value.clone()));
        }
    }

    /// A word that the input or an example holds already: a column's name, a key, a tag.
    fn word_from(&mut self, input: &Input) -> Option<Bytes> {
        let steps = input.steps.iter().chain(self.rng.choice(&self.interface.examples));
        let files = input.files.values().filter_map(Node::content);
        let texts: Vec<_> = steps.flat_map(|step| step.args.iter().chain([&step.stdin])).chain(files).collect();
        let text = self.rng.choice(texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>())?;
        let words = text.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        self.of(&words.take(24).collect::<Vec<_>>())
    }

    fn file(&mut self, input: &mut Input) -> Option<Bytes> {
        let document = self.document();
        let name = attach(input, &document)?;
        // A bare name may be looked for among the program's own files first.
        Some(if self.interface.assets.is_empty() { name } else { [b"./", &name[..]].concat().into() })
    }

    /// An asset's path, its file name, or that without its extension.
    fn asset(&mut self) -> Option<Bytes> {
        let path = self.rng.choice(&self.interface.assets)?.as_bytes();
        let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
        let stem = name.split(|&byte| byte == b'.').next().unwrap_or(name);
        self.of(&[path, name, stem, stem])
    }
}

/// Puts `document` in the input's folder, and returns the argument that names it.
pub fn attach(input: &mut Input, document: &Document) -> Option<Bytes> {
    let path = FilePath::new(false, document.name.as_str()).ok()?;
    input.files.entry(path).or_insert_with(|| Node::file(document.content.clone()));
    Some(document.name.as_str().into())
}

/// Whether an input is fit to propose: valid, small, and naming no path outside its folder and the
/// assets, where what it finds would depend on the machine.
pub fn is_contained(interface: &Interface, input: &Input) -> bool {
    let stays = |word: &[u8]| {
        let outside = word.starts_with(b"/") || word == b".." || word.starts_with(b"../");
        !outside || word == b"/dev/null" || interface.assets.iter().any(|asset| asset.as_bytes() == word)
    };
    let arg_stays = |arg: &Bytes| {
        let attached = arg.get(2..).filter(|_| arg.starts_with(b"-"));
        arg.split(|&byte| byte == b'=').chain(attached).all(stays) && !arg.contains_slice(b"/..")
    };
    let for_program = |name: &String| !FOR_RUNTIMES.iter().any(|start| name.starts_with(start));
    let mut variables = input.steps.iter().flat_map(|step| &step.env).chain(&input.env);
    input.size() <= MAX_INPUT
        && input.steps.len() <= MAX_STEPS
        && input.steps.iter().all(|step| step.args.len() <= MAX_ARGS && step.args.iter().all(arg_stays))
        && variables.all(|(name, value)| for_program(name) && arg_stays(&value.as_str().into()))
        && input.validate().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Step;

    #[test]
    fn variables_that_an_interpreter_would_act_on_are_not_proposed() {
        let contained = |name: &str| {
            let input = Input { env: [(name.into(), "8".into())].into(), ..Step::default().into() };
            is_contained(&Interface::default(), &input)
        };
        assert_eq!(["NO_COLOR", "LC_ALL", "LD_PRELOAD"].map(contained), [true, false, false]);
    }

    #[test]
    fn paths_outside_the_case_are_not_proposed() {
        let interface = Interface { assets: vec!["/assets/a".into()], ..Interface::default() };
        let contained = |arg: &str| is_contained(&interface, &Step::new([arg]).into());
        assert!(["in.txt", "a/b", "/assets/a", "--file=/assets/a", "."].into_iter().all(contained));
        assert!(
            !["/program/executable", "--file=/etc/passwd", "-f/usr", "../x", "a/../../x"].into_iter().any(contained)
        );
    }
}
