//! What must hold on every engine, and for every kind of user.

mod isolation;
mod verdicts;

/// Makes a test of each function named, for each set-up.
macro_rules! in_every_setup {
    ($($test:ident),* $(,)?) => {
        in_every_setup!(@ native, Native, $($test),*);
        in_every_setup!(@ unprivileged, Unprivileged, $($test),*);
    };
    (@ $module:ident, $setup:ident, $($test:ident),*) => {
        mod $module {
            $(#[test]
            fn $test() {
                super::$test(&crate::fixture::Fixture::with(crate::fixture::Setup::$setup));
            })*
        }
    };
}
use in_every_setup;
