//! Seeded property tests of the stored form and of comparison.

use clonejudge_testgen::{
    Behaviour, Bytes, Case, FilePath, Input, Node, Observer, Origin, Reply, Status, Step, compare,
    suite,
};
use proptest::{collection, prelude::*, test_runner::RngSeed};

fn bytes() -> impl Strategy<Value = Bytes> {
    prop_oneof![
        20 => "[a-c\n\r \\\\é]{0,12}".prop_map(Bytes::from),
        10 => collection::vec(any::<u8>(), 0..12).prop_map(Bytes::from),
        1 => any::<u8>().prop_map(|byte| vec![byte; 70_000].into()),
    ]
}

fn path() -> impl Strategy<Value = FilePath> {
    let name = collection::vec(prop::sample::select(&b"a~/.0\xff\xc3\xa9"[..]), 1..6);
    (any::<bool>(), name).prop_filter_map("a valid path", |(in_home, name)| {
        FilePath::new(in_home, name).ok()
    })
}

fn node() -> impl Strategy<Value = Node> {
    prop_oneof![
        (bytes(), any::<bool>()).prop_map(|(content, executable)| Node::File {
            content,
            executable
        }),
        "[a-z/]{1,5}".prop_map(|target| Node::Link(target.into())),
        Just(Node::Dir),
    ]
}

fn behaviour() -> impl Strategy<Value = Behaviour> {
    let status = prop_oneof![
        (0..3).prop_map(Status::Exit),
        (1..3).prop_map(Status::Signal)
    ];
    let observed = prop_oneof![
        node(),
        Just(Node::Fifo),
        Just(Node::Socket),
        Just(Node::Removed)
    ];
    (
        status,
        bytes(),
        bytes(),
        collection::btree_map(path(), observed, 0..3),
    )
        .prop_map(|(status, out, err, files)| {
            let mut behaviour = Behaviour::default();
            behaviour.replies = vec![Reply::new(status, out, err)];
            behaviour.files = files;
            behaviour
        })
}

fn input() -> impl Strategy<Value = Input> {
    let args = collection::vec(collection::vec(1..=255u8, 0..5), 0..3);
    let variables = || collection::btree_map("[A-C]", "[a-c]{0,2}", 0..2);
    let parts = (
        args,
        bytes(),
        variables(),
        variables(),
        collection::btree_map(path(), node(), 0..3),
    );
    parts.prop_filter_map("a valid input", |(args, stdin, own, shared, files)| {
        let mut step = Step::new(args);
        step.stdin = stdin;
        step.env = own;
        let mut input = Input::from(step);
        input.env = shared;
        input.files = files;
        input.validate().is_ok().then_some(input)
    })
}

/// A text of many lines, and the same text after at most one edit.
fn near_twins() -> impl Strategy<Value = (Vec<u8>, Vec<u8>)> {
    let lengths = prop_oneof![0..20usize, 65_530..65_540usize, 66_000..300_000usize];
    (lengths, any::<prop::sample::Index>(), 0..7).prop_map(|(length, index, edit)| {
        let old: Vec<_> = (0..length)
            .map(|at| {
                if at % 37 == 36 {
                    b'\n'
                } else {
                    b'a' + (at % 23) as u8
                }
            })
            .collect();
        let mut new = old.clone();
        let at = index.index(length + 1);
        match edit {
            0 => new.truncate(at),
            1 => new.insert(at, b'!'),
            2 => drop(new.pop()),
            3 => new.extend(vec![b'!'; at + 1]),
            4 => drop(new.drain(..at)),
            _ => {}
        }
        (old, new)
    })
}

/// Tells `observer` that `bytes` were printed, or else that they are in the file `path`.
fn tell(mut observer: Observer, path: Option<&FilePath>, bytes: &[u8], piece: usize) -> Behaviour {
    if path.is_none() {
        for piece in bytes.chunks(piece) {
            observer.printed(false, piece);
        }
    }
    observer.ended(Status::Exit(0));
    if let Some(path) = path {
        observer.found(path.clone(), Node::file(""), None);
    }
    for piece in bytes.chunks(piece) {
        observer.content(piece);
    }
    observer.finish(true).behaviour
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_case_is_read_back_as_it_was_written(input in input(), expect in behaviour(), name in ".{0,8}") {
        let dir = tempfile::tempdir().unwrap();
        let case = Case::new(name, Origin::Generated, input, expect);
        let sha256 = suite::write(dir.path(), [&case]).unwrap();
        let read: Vec<_> = suite::Reader::open(dir.path(), &sha256).unwrap().map(|entry| entry.unwrap().load().unwrap()).collect();
        prop_assert_eq!(read, [case]);
    }

    #[test]
    fn comparing_in_pieces_finds_what_comparing_whole_does(
        (old, new) in near_twins(),
        piece in prop_oneof![500..5000usize, Just(1 << 20)],
        // `None` prints the content. `Some` puts it in a file, and may give the input a file with
        // that many of the last expected bytes.
        place in prop::option::of(prop::option::of(prop_oneof![Just(4096), Just(usize::MAX), 0..9000usize])),
    ) {
        let path = place.map(|_| FilePath::parse("file").unwrap());
        let mut input = Input::from(Step::default());
        let given = place.flatten().map(|length| Node::file(&old[old.len().saturating_sub(length)..]));
        input.files.extend(path.clone().zip(given));
        let [expect, whole] = [&old, &new].map(|bytes| tell(Observer::new(&input), path.as_ref(), bytes, piece));
        let dir = tempfile::tempdir().unwrap();
        let case = Case::new("", Origin::Generated, input, expect);
        let sha256 = suite::write(dir.path(), [&case]).unwrap();
        let entry = suite::Reader::open(dir.path(), &sha256).unwrap().next().unwrap().unwrap();

        let mut expectation = entry.expectation().unwrap();
        let kept = tell(Observer::against(&mut expectation), path.as_ref(), &new, piece);
        let (settled, differences) = expectation.settle(&kept).unwrap();
        prop_assert_eq!((settled.expect == kept, differences.is_empty()), (old == new, old == new));
        if path.is_none() {
            let heading = |found: &[compare::Difference]| found.first().map(|first| first.diff.lines().next().map(String::from));
            prop_assert_eq!(heading(&differences), heading(&compare::differences(&case.expect, &whole)));
            prop_assert!([kept, settled.expect].iter().all(|side| side.replies[0].stdout.len() <= 128 << 10));
        }
    }

    #[test]
    fn different_inputs_have_different_ids(a in input(), b in input()) {
        prop_assert_eq!(a == b, a.id() == b.id());
    }

    #[test]
    fn every_difference_is_shown_and_none_can_act_on_a_terminal(a in behaviour(), b in behaviour(), input in input()) {
        prop_assert!(compare::differences(&a, &a).is_empty());
        let differences = compare::differences(&a, &b);
        prop_assert_eq!(differences.is_empty(), a == b);
        for difference in &differences {
            prop_assert!(difference.diff.lines().any(|line| line.starts_with(['-', '+'])), "{}", difference.diff);
        }
        let shown = differences.iter().flat_map(|difference| [difference.place.clone(), difference.diff.clone()]);
        for text in shown.chain([compare::describe("x", &input)]) {
            prop_assert!(!text.chars().any(|c| c.is_control() && c != '\n'), "{text:?}");
        }
    }
}
