//! Mutations that give a program what it was seen to look for.

use memchr::memmem;

use super::{Draft, binary};
use crate::search::hints::Hint;

/// Puts what the program compared something with in that thing's place, or beside it.
pub fn substitute(draft: &mut Draft) -> Option<()> {
    let rng = &mut draft.source.rng;
    let hints = draft.parent?.hints.as_ref()?;
    let hint = rng.choice(&hints.0)?;
    let Hint { seen, wanted } = hint;
    if hint.is_unparsed() && rng.bool() {
        let arg = rng.choice(&mut draft.input.steps[draft.focus].args)?;
        *arg = wanted.clone();
        return Some(());
    }
    let mut texts: Vec<_> = draft.input.texts_mut().collect();
    texts.retain(|text| text.contains_slice(seen));
    let text = rng.choice(texts)?;
    // Only a comparison's first few uses are noted, so the first places are the likeliest.
    let most = if rng.bool() { 3 } else { 64 };
    let places: Vec<_> = memmem::find_iter(text, seen).take(most).collect();
    let at = rng.choice(places)?;
    let keeps_seen = rng.u32(..4) == 0;
    let end = if keeps_seen { at } else { at + seen.len() };
    let changed = [&text[..at], wanted, &text[end..]].concat();
    *text = binary::with_true_fields(draft.source, text, changed).into();
    Some(())
}
