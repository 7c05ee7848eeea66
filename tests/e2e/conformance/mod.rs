//! What must hold on every engine, and for every kind of user.

mod conditions;
mod crashes;
mod escapes;
mod fairness;
mod isolation;
mod keeping;
mod kills;
mod leaks;
mod scenes;
mod submissions;
mod verdicts;
mod workspace;

/// Makes a test of each function named, for each set-up, or for one on each engine. The functions
/// after `native by default` are slow, or depend little on the set-up. Their other set-ups are among
/// the ignored tests.
macro_rules! in_every_setup {
    (on each engine: $($test:ident,)* $(; native by default: $($slow:ident,)*)?) => {
        in_every_setup!(@ native, Native, $($test)* $($($slow)*)?);
        in_every_setup!(@ docker, Docker, $($test)* $($(#[ignore = "slow; run by .ci/full"] $slow)*)?);
    };
    ($($test:ident,)* $(; native by default: $($slow:ident,)*)?) => {
        in_every_setup!(on each engine: $($test,)* $(; native by default: $($slow,)*)?);
        in_every_setup!(@ unprivileged, Unprivileged, $($test)* $($(#[ignore = "slow; run by .ci/full"] $slow)*)?);
        in_every_setup!(@ rooted, Rooted, $($test)* $($(#[ignore = "slow; run by .ci/full"] $slow)*)?);
    };
    (@ $module:ident, $setup:ident, $($(#[$mark:meta])* $test:ident)*) => {
        mod $module {
            $(#[test]
            $(#[$mark])*
            fn $test() {
                let setup = crate::fixture::Setup::$setup;
                if setup.can_run() {
                    super::$test(&crate::fixture::Fixture::with(setup));
                }
            })*
        }
    };
}
use in_every_setup;
