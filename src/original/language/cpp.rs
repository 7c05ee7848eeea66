//! C++, which is instrumented and measured as C is, and has mutants of its own.

use tree_sitter::Node;

use super::{
    Description, LooseFiles,
    c::{
        self,
        dialect::{C, EXIT},
        signature::Signature,
    },
    dialect::{Dialect, Emptying, SWITCH, ValueType, Wrapping},
    instrumentation::Instrumentation,
    shell_paths,
    syntax::{self, Text},
};

/// The endings of C++ source files, and then those of its headers. A header that ends in `.h` may be C's too.
const SOURCES: &[&str] = &["cc", "cpp", "cxx", "c++", "C"];
const HEADERS: &[&str] = &["hh", "hpp", "hxx", "h++", "ipp"];

pub fn is_cpp_ending(ending: &str) -> bool {
    SOURCES.contains(&ending) || HEADERS.contains(&ending)
}

pub static DESCRIPTION: Description = Description {
    endings: SOURCES,
    programbench_name: "cpp",
    may_be_script: false,
    leaves_source_paths: false,
    has_sanitizers: true,
    compile_loose_files: Some(compile_loose_files),
    package_manager: None,
    shared_cache: None,
    instrumentation: Instrumentation {
        probed_tools: &["cc", "c++", "ld", "gcov"],
        ..c::INSTRUMENTATION
    },
    coverage_tool: c::GCOV,
    dialect_for_ending,
};

fn compile_loose_files(files: &LooseFiles) -> String {
    let inputs = shell_paths(files.paths);
    format!("$CXX $CXXFLAGS {inputs} -o {} $LDFLAGS", files.output)
}

pub fn dialect_for_ending(ending: &str) -> Option<&'static dyn Dialect> {
    match ending {
        "c" => Some(&C),
        _ if ending == "h" || is_cpp_ending(ending) => Some(&Cpp),
        _ => None,
    }
}

#[derive(Debug)]
struct Cpp;

impl Dialect for Cpp {
    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_cpp::LANGUAGE.into()
    }

    fn switch_name(&self, file: usize) -> String {
        C.switch_name(file)
    }

    fn switch_template(&self) -> &'static str {
        C.switch_template()
    }

    fn negation(&self) -> Wrapping {
        C.negation()
    }

    fn omission(&self) -> Wrapping {
        C.omission()
    }

    fn replacement(&self, other: &str, value_type: ValueType) -> Wrapping {
        C.replacement(other, value_type)
    }

    /// Without the cast the sum is an `int`, which a stream would print as a number.
    fn next_character(&self, literal: &str) -> String {
        format!("(__typeof__({literal}))({literal} + 1)")
    }

    fn parenthesizes_conditions(&self) -> bool {
        true
    }

    fn has_stream_operators(&self) -> bool {
        true
    }

    fn function_kinds(&self) -> &'static [&'static str] {
        &["function_definition"]
    }

    fn emptying<'a>(&self, text: Text, function: Node<'a>) -> Option<Emptying<'a>> {
        let signature = Signature::of(text, function)?;
        let name = function_name(text, &signature)?;
        let statement = match early_return(text, function, &signature, &name) {
            Some(returning) => format!("if ({SWITCH}) {{ {returning} }}"),
            None => String::new(),
        };
        Some(Emptying {
            name,
            mark: signature.parameters,
            statement,
        })
    }

    fn is_empty_string_zero(&self) -> bool {
        C.is_empty_string_zero()
    }

    fn is_empty_initializer_zero(&self) -> bool {
        true
    }
}

fn function_name(text: Text, signature: &Signature) -> Option<String> {
    if let Some(name) = signature.declarator.child_by_field_name("declarator") {
        return Some(text.on_one_line(name));
    }
    // A conversion operator's name is its type.
    let start = signature
        .tokens
        .iter()
        .position(|token| token == "operator")?;
    Some(signature.tokens[start..].join(" "))
}

/// The statements that return the zero value of the function's type, if that value can be spelt.
fn early_return(text: Text, function: Node, signature: &Signature, name: &str) -> Option<String> {
    if signature.has_any(&["constexpr", "consteval"]) {
        return None;
    }
    let body = function.child_by_field_name("body")?;
    if never_returns(text, signature, body) {
        return Some(EXIT.into());
    }
    let is_conversion = signature.declarator.kind() == "abstract_function_declarator";
    if is_conversion {
        return Some("return {};".into());
    }
    let mut returned = match function.child_by_field_name("type") {
        Some(returned) if !is_constructor(name) => returned,
        _ => return Some("return;".into()),
    };
    let mut declarator = function.child_by_field_name("declarator");
    let trailing = syntax::part_of_kind(signature.declarator, "trailing_return_type");
    if let Some(descriptor) = trailing.and_then(|trailing| trailing.named_child(0)) {
        returned = descriptor.child_by_field_name("type")?;
        declarator = descriptor.child_by_field_name("declarator");
    }
    let shape = declarator.map_or("", |declarator| declarator.kind());
    if returned.kind() == "placeholder_type_specifier" {
        None
    } else if shape.ends_with("reference_declarator") {
        Some(return_reference(text, signature, returned, body))
    } else if !shape.ends_with("pointer_declarator") && is_void(text, signature, returned) {
        Some("return;".into())
    } else {
        Some("return {};".into())
    }
}

/// Whether a qualified name ends in its own class's name, as `List<T>::List` does.
fn is_constructor(name: &str) -> bool {
    let mut scopes = name.rsplit("::").map(|scope| scope.split('<').next());
    let function = scopes.next();
    let class = scopes.next();
    name.contains("::") && function == class
}

fn is_void(text: Text, signature: &Signature, returned: Node) -> bool {
    // The parser takes a macro ahead of `void` for the type.
    text.of(returned) == "void"
        || (returned.kind() == "type_identifier" && signature.has_any(&["void"]))
}

/// Guesses from the text, since a name may be overloaded and so the compiler cannot be asked as it is in C.
fn never_returns(text: Text, signature: &Signature, body: Node) -> bool {
    let is_marked = signature
        .tokens
        .iter()
        .any(|token| token.to_lowercase().contains("noreturn"));
    let ends_abruptly = syntax::parts(body)
        .pop()
        .is_some_and(|last| throws_or_exits(text, last));
    is_marked || (ends_abruptly && syntax::descendant_of_kind(body, "return_statement").is_none())
}

fn throws_or_exits(text: Text, statement: Node) -> bool {
    let call = statement.named_child(0);
    let callee = call
        .and_then(|call| text.of_field(call, "function"))
        .unwrap_or_default();
    statement.kind() == "throw_statement"
        || ["exit", "_exit", "abort"].contains(&callee.trim_start_matches("std::"))
}

/// The statements that return a reference to a value of the type `returned`.
fn return_reference(text: Text, signature: &Signature, returned: Node, body: Node) -> String {
    if let Some(chained) = chained_reference(text, signature, body) {
        return format!("return {chained};");
    }
    let returned = text.on_one_line(returned);
    format!("static {returned} clonejudge_zero{{}}; return clonejudge_zero;")
}

/// The reference that a function returns only so that calls can be chained: `*this`, or a parameter such as a stream.
fn chained_reference(text: Text, signature: &Signature, body: Node) -> Option<String> {
    let last = syntax::parts(body).pop()?;
    if last.kind() != "return_statement" {
        return None;
    }
    let mut value = last.named_child(0)?;
    while value.kind() == "binary_expression" {
        value = value.child_by_field_name("left")?;
    }
    let value = text.on_one_line(value);
    let is_chained = value == "*this" || signature.parameter_names(text).contains(&value);
    is_chained.then_some(value)
}
