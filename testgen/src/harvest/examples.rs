//! Finds example commands in docs. They are read as words, and never given to a shell.

use crate::Step;

const MAX_EXAMPLES: usize = 1000;

/// The invocations, in `text`, of a program that goes by one of `names`.
pub fn find(text: &str, names: &[String]) -> Vec<Step> {
    let mut steps = Vec::new();
    let inline = text.lines().flat_map(|line| line.split('`').skip(1).step_by(2));
    for step in text.lines().chain(inline).filter_map(|line| parse(line, names)) {
        if steps.len() < MAX_EXAMPLES && !steps.contains(&step) {
            steps.push(step);
        }
    }
    steps
}

fn parse(line: &str, names: &[String]) -> Option<Step> {
    if !names.iter().any(|name| line.contains(name.as_str())) {
        return None;
    }
    let words = shlex::split(line.trim_start_matches([' ', '\t', ':', '$', '%', '>']))?;
    let mut step = Step::default();
    for command in words.split(|word| matches!(word.as_str(), "|" | "&&" | ";")) {
        let assignments =
            command.iter().map_while(|word| word.split_once('=').filter(|(name, _)| !name.starts_with('-')));
        let env: Vec<_> = assignments.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let (program, args) = command[env.len()..].split_first()?;
        match program.rsplit('/').next()? {
            "echo" => step.stdin = (args.join(" ") + "\n").into(),
            "printf" => step.stdin = args.first()?.replace("\\n", "\n").replace("\\t", "\t").into(),
            program if names.iter().any(|name| name == program) => {
                let redirects = |word: &str| word.starts_with(['<', '>']) || word.starts_with("2>");
                step.args = args.iter().take_while(|word| !redirects(word)).map(|word| word.as_str().into()).collect();
                step.env = env.into_iter().collect();
                return Some(step);
            }
            _ => step.stdin = "".into(),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipeline_gives_its_arguments_and_input() {
        let steps =
            find("$ echo 'a b' | X_Y=1 ./tool -n \"1 2\" > out\nUse `tool -q` too.\nother -z", &["tool".into()]);
        let mut first = Step::new(["-n", "1 2"]);
        first.stdin = "a b\n".into();
        first.env.insert("X_Y".into(), "1".into());
        assert_eq!(steps, [first, Step::new(["-q"])]);
    }
}
