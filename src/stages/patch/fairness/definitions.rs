//! The names that a source file defines.

use tree_sitter::Node;

use crate::{
    original::language::syntax::{self, Text},
    stages::patch::{
        grammar::{Grammar, Parsed, is_field, is_function},
        roles::stem_of,
    },
};

/// How the kinds of node end whose `name` is a definition.
const DEFINING: [&str; 15] = [
    "_definition",
    "_declaration",
    "_declarator",
    "_item",
    "_spec",
    "_signature",
    "_parameter",
    "_def",
    "type_alias",
    "method_elem",
    "enumerator",
    "enum_variant",
    "enum_case",
    "enum_assignment",
    "enum_body",
];
/// The kinds of node that bind each name which they have as a child.
const BINDING: [&str; 15] = [
    "parameters",
    "typed_parameter",
    "lambda_parameters",
    "closure_parameters",
    "pattern_list",
    "tuple_pattern",
    "array_pattern",
    "list_splat_pattern",
    "dictionary_splat_pattern",
    "as_pattern_target",
    "mut_pattern",
    "const_element",
    "variable_name",
    "structured_binding_declarator",
    "reference_declarator",
];
const OWNERS: [&str; 12] = [
    "class_definition",
    "class_declaration",
    "class_specifier",
    "struct_specifier",
    "struct_item",
    "enum_item",
    "trait_item",
    "impl_item",
    "type_spec",
    "interface_declaration",
    "enum_declaration",
    "trait_declaration",
];
const MAX_SIGNATURE: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// A function, type, constant, field or module.
    Item,
    /// An attribute or a key that code sets.
    Member,
    Parameter,
    /// A variable within a function.
    Local,
}

pub struct Definition {
    pub name: String,
    pub sort: Sort,
    /// The type or function that it belongs to.
    pub owner: Option<String>,
    pub is_public: bool,
    /// What a caller needs to know of it, on one line. It has no value and no body.
    pub signature: String,
    /// The file that has it.
    pub path: String,
    /// The same with its line.
    pub place: String,
}

impl Definition {
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.owner == other.owner && self.sort == other.sort
    }

    /// The type that it belongs to. For a parameter, that is its function's.
    pub fn type_name(&self) -> Option<&str> {
        let owner = self.owner.as_deref()?;
        match self.sort {
            Sort::Parameter => Some(owner.rsplit_once('.')?.0),
            _ => Some(owner),
        }
    }

    /// A new file as a name, in the languages whose tests import a file by that.
    pub fn of_module(file: &Parsed) -> Option<Self> {
        let mut name = stem_of(file.path);
        if ["__init__", "index"].contains(&name) {
            name = stem_of(file.path.parent()?);
        }
        let is_imported = matches!(
            file.grammar,
            Grammar::Python | Grammar::Script | Grammar::Cpp
        );
        let path = file.path.display().to_string();
        is_imported.then(|| Self {
            name: name.into(),
            sort: Sort::Item,
            owner: None,
            is_public: !name.starts_with('_'),
            signature: path.clone(),
            place: format!("{path}:1"),
            path,
        })
    }
}

pub fn is_name(node: Node) -> bool {
    let kind = node.kind();
    node.child_count() == 0 && (kind.contains("identifier") || kind == "name") && node.is_named()
}

/// What a file's code defines, apart from the variables within its functions.
pub fn in_file(file: &Parsed) -> Vec<Definition> {
    let mut definitions = Vec::new();
    for node in file.code().into_iter().filter(|node| is_name(*node)) {
        let Some(sort) = sort_of(file, node).filter(|sort| *sort != Sort::Local) else {
            continue;
        };
        let name = file.text(node).into_owned();
        let definer = definer_of(node, sort);
        definitions.push(Definition {
            owner: owner_of(file, definer, sort),
            is_public: is_public(file, definer, &name),
            signature: signature(file, definer, sort).unwrap_or(name.clone()),
            path: file.path.display().to_string(),
            place: file.place(node),
            name,
            sort,
        });
    }
    definitions
}

/// What a name is defined as at this place, if it is defined here.
pub fn sort_of(file: &Parsed, name: Node) -> Option<Sort> {
    let parent = name.parent()?;
    let kind = parent.kind();
    let is_assigned = |target: Node| {
        let list = target
            .parent()
            .filter(|list| list.kind() == "expression_list");
        let target = list.unwrap_or(target);
        target.parent().is_some_and(|statement| {
            let binds = ["assignment", "for_", "range_clause", "short_var"];
            binds.iter().any(|word| statement.kind().contains(word))
                && is_field(statement, "left", target)
        })
    };
    let is_member = is_field(parent, "attribute", name) || is_field(parent, "property", name);
    let is_key = name.kind().starts_with("shorthand_property") || is_field(parent, "key", name);
    if (is_member && is_assigned(parent)) || (is_key && file.grammar == Grammar::Script) {
        return Some(Sort::Member);
    }

    let has_name = is_field(parent, "name", name);
    let is_defined = (has_name && DEFINING.iter().any(|ending| kind.ends_with(ending)))
        || (has_name
            && kind.ends_with("_specifier")
            && parent.child_by_field_name("body").is_some())
        || (has_name
            && parent
                .parent()
                .is_some_and(|outer| outer.kind() == "function_declarator"))
        || is_field(parent, "declarator", name)
        || is_field(parent, "pattern", name)
        || is_field(parent, "alias", name)
        || is_field(parent, "parameter", name)
        || BINDING.contains(&kind)
        || is_assigned(name);
    if !is_defined {
        return None;
    }
    let mut child = name;
    for outer in syntax::ancestors(name) {
        if is_function(outer) && is_field(outer, "body", child) {
            return Some(Sort::Local);
        }
        child = outer;
    }
    let mut near = syntax::ancestors(name).take(3);
    if near.any(|outer| outer.kind().contains("parameter")) {
        Some(Sort::Parameter)
    } else {
        Some(Sort::Item)
    }
}

/// The node that defines a name. For a parameter, that is its function.
fn definer_of(name: Node, sort: Sort) -> Node {
    let is_part_of_it = |outer: &Node| match sort {
        Sort::Parameter => !is_function(*outer),
        _ => {
            let parts = [
                "function_declarator",
                "pointer_declarator",
                "reference_declarator",
            ];
            parts.contains(&outer.kind())
                || ["qualified_identifier", "variable_name"].contains(&outer.kind())
        }
    };
    let mut outers = syntax::ancestors(name).skip_while(is_part_of_it);
    outers.next().unwrap_or(name)
}

fn owner_of(file: &Parsed, definer: Node, sort: Sort) -> Option<String> {
    let text = Text(file.source);
    let name_of = |node| {
        text.of_field(node, "name")
            .or_else(|| text.of_field(node, "type"))
    };
    let mut owners = syntax::ancestors(definer).filter(|outer| OWNERS.contains(&outer.kind()));
    let receiver = definer.child_by_field_name("receiver");
    let receiver = receiver.and_then(|list| syntax::descendant_of_kind(list, "type_identifier"));
    let owner = match receiver {
        Some(receiver) => Some(text.of(receiver)),
        None => owners.next().and_then(name_of),
    };
    let function = name_of(definer).filter(|_| sort == Sort::Parameter);
    let parts = Vec::from_iter(owner.into_iter().chain(function));
    (!parts.is_empty()).then(|| parts.join("."))
}

fn is_public(file: &Parsed, definer: Node, name: &str) -> bool {
    let says = |node: Node, kind: &str, words: &[&str]| {
        let modifier = syntax::part_of_kind(node, kind);
        modifier.is_some_and(|modifier| words.contains(&&*file.text(modifier)))
    };
    let is_special =
        name.starts_with("__") && (name.ends_with("__") || file.grammar == Grammar::Php);
    if name.starts_with(['_', '#']) && !is_special {
        return false;
    }
    match file.grammar {
        Grammar::Go => name.starts_with(char::is_uppercase),
        Grammar::Rust => {
            let takes_owner_s_visibility = syntax::ancestors(definer).any(|outer| {
                ["trait_item", "enum_item"].contains(&outer.kind())
                    || outer.child_by_field_name("trait").is_some()
            });
            takes_owner_s_visibility
                || definer.kind() == "macro_definition"
                || says(definer, "visibility_modifier", &["pub"])
        }
        Grammar::Php | Grammar::Script => {
            let closed = ["private", "protected"];
            let mut declarations = [Some(definer), definer.parent()].into_iter().flatten();
            !declarations.any(|node| {
                says(node, "visibility_modifier", &closed)
                    || says(node, "accessibility_modifier", &closed)
            })
        }
        Grammar::Cpp => !syntax::ancestors(definer).any(|outer| {
            let space = Text(file.source)
                .of_field(outer, "name")
                .unwrap_or_default();
            outer.kind() == "namespace_definition" && ["detail", "internal"].contains(&&*space)
        }),
        Grammar::Python => true,
    }
}

/// A definition's text up to its body or its value.
fn signature(file: &Parsed, definer: Node, sort: Sort) -> Option<String> {
    if sort == Sort::Member || definer.kind() == "enum_body" {
        return None;
    }
    let mut inner = definer;
    if let Some(value) = definer
        .child_by_field_name("value")
        .filter(|value| is_function(*value))
    {
        inner = value;
    }
    let mut rest = ["body", "value", "right"].into_iter();
    let rest = rest.find_map(|field| inner.child_by_field_name(field));
    let end = rest.map_or(definer.end_byte(), |rest| rest.start_byte());
    let mut head = file.source[definer.start_byte()..end].to_vec();
    let comments = syntax::descendants(definer).filter(|part| part.kind().ends_with("comment"));
    for comment in comments.take_while(|comment| comment.end_byte() <= end) {
        let start = comment.start_byte() - definer.start_byte();
        head[start..start + comment.byte_range().len()].fill(b' ');
    }
    let head = String::from_utf8_lossy(&head);
    let line = Vec::from_iter(head.split_whitespace()).join(" ");
    let line = line
        .trim_end_matches("=>")
        .trim_end_matches([':', '=', ' ', ';']);
    (line.len() <= MAX_SIGNATURE).then(|| line.into())
}
