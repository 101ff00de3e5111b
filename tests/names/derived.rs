//! The names that serde and strum derive, read from the source so that private types are included.

use std::collections::BTreeSet;
use std::path::Path;

use heck::{ToKebabCase, ToShoutySnakeCase, ToSnakeCase};
use serde_derive_internals::ast::{Container, Data, Field, Style};
use serde_derive_internals::attr::TagType;
use serde_derive_internals::{Ctxt, Derive};
use syn::visit::Visit;
use syn::{Attribute, DeriveInput, ItemEnum, ItemStruct, LitStr};
use walkdir::WalkDir;

/// One line for each type, with its external names and without its Rust name.
#[derive(Default)]
pub struct Signatures(pub BTreeSet<String>);

impl Signatures {
    pub fn from_directories(directories: &[&str]) -> Self {
        let mut signatures = Self::default();
        for directory in directories {
            for entry in WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(directory)) {
                let path = entry.unwrap().into_path();
                if path.extension().is_some_and(|extension| extension == "rs") {
                    signatures.visit_file(&syn::parse_file(&std::fs::read_to_string(path).unwrap()).unwrap());
                }
            }
        }
        signatures
    }

    fn add_type(&mut self, input: &DeriveInput) {
        let derive_lists = input.attrs.iter().filter(|attribute| attribute.path().is_ident("derive"));
        let derives = String::from_iter(derive_lists.map(|list| list.meta.require_list().unwrap().tokens.to_string()));
        if derives.contains("Serialize") || derives.contains("Deserialize") {
            self.0.extend(format_serde_names(input));
        }
        if ["Display", "EnumString", "IntoStaticStr"].iter().any(|name| derives.contains(&format!("strum :: {name}"))) {
            self.0.insert(format_strum_names(input));
        }
    }
}

impl Visit<'_> for Signatures {
    fn visit_item_struct(&mut self, item: &ItemStruct) {
        self.add_type(&item.clone().into());
    }

    fn visit_item_enum(&mut self, item: &ItemEnum) {
        self.add_type(&item.clone().into());
    }
}

/// `None` for a type that has no names of its own, such as a newtype.
fn format_serde_names(input: &DeriveInput) -> Option<String> {
    let context = Ctxt::new();
    let container = Container::from_ast(&context, input, Derive::Deserialize, &input.ident).unwrap();
    context.check().unwrap();
    let format_fields = |style: &Style, fields: &[Field<'_>]| {
        let named = fields.iter().filter(|field| !field.attrs.flatten() && !field.attrs.skip_serializing());
        let names = Vec::from_iter(named.map(|field| field.attrs.name().serialize_name().to_string()));
        matches!(style, Style::Struct).then(|| format!("{{{}}}", names.join(" ")))
    };
    match &container.data {
        Data::Struct(style, fields) => format_fields(style, fields),
        Data::Enum(variants) => {
            let tag = match container.attrs.tag() {
                TagType::External => String::new(),
                TagType::Internal { tag } => format!("{tag}: "),
                TagType::Adjacent { tag, content } => format!("{tag}, {content}: "),
                TagType::None => return None,
            };
            let variants = variants.iter().filter(|variant| !variant.attrs.untagged()).map(|variant| {
                let fields = format_fields(&variant.style, &variant.fields).unwrap_or_default();
                format!("{}{fields}", variant.attrs.name().serialize_name())
            });
            Some(tag + &Vec::from_iter(variants).join(" | "))
        }
    }
}

fn format_strum_names(input: &DeriveInput) -> String {
    let syn::Data::Enum(data) = &input.data else { panic!("{} derives strum's names, and is no enum", input.ident) };
    let convert_case: fn(&str) -> String = match find_strum_value(&input.attrs, &["serialize_all"]).as_deref() {
        None => str::to_owned,
        Some("snake_case") => str::to_snake_case,
        Some("kebab-case") => str::to_kebab_case,
        Some("SCREAMING_SNAKE_CASE") => str::to_shouty_snake_case,
        Some(other) => panic!("{} has the unsupported case style {other}", input.ident),
    };
    let names = data.variants.iter().map(|variant| {
        find_strum_value(&variant.attrs, &["serialize", "to_string"])
            .unwrap_or_else(|| convert_case(&variant.ident.to_string()))
    });
    format!("strum: {}", Vec::from_iter(names).join(" | "))
}

fn find_strum_value(attributes: &[Attribute], keys: &[&str]) -> Option<String> {
    let mut found = None;
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("strum")) {
        let parsed = attribute.parse_nested_meta(|meta| {
            let value = meta.value()?.parse::<LitStr>()?.value();
            if keys.iter().any(|key| meta.path.is_ident(key)) {
                found = Some(value);
            }
            Ok(())
        });
        parsed.unwrap();
    }
    found
}

#[test]
fn serialized_names_are_pinned() {
    let directories = ["arena", "auth", "cli", "client", "error.rs", "games", "mcp", "server", "store", "table", "web"];
    let mut text = String::new();
    for directory in directories {
        let Signatures(lines) = Signatures::from_directories(&[&format!("src/{directory}")]);
        text.extend(lines.iter().map(|line| format!("{directory}  {line}\n")));
    }
    insta::assert_snapshot!(text);
}
