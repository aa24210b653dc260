//! The catalog: markdown files joined with what the configuration declares. It reads files, and knows no storage.

mod book;
mod check;
mod columns;
mod document;
mod front_matter;
mod library;
mod links;
mod markdown;
mod picture;
mod search;
mod site;

pub use book::{Book, Declared, Subject};
pub use columns::{column_description, describe_column};
pub use library::{Attachment, FOLDER, Library, MAX_PAGE_BYTES, demo_files};
pub use links::Addresses;
pub use site::{site_extras, site_page};

/// Two paths with the same key are the same page, as two ids with the same SQL name are the same id.
fn key(path: &str) -> String {
    path.to_lowercase().replace(['-', ' '], "_")
}

#[cfg(test)]
mod tests;
