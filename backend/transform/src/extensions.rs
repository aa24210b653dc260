//! What a program built on Limna can add to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use limna_formats::{Extractor, Extractors};

/// A step's `options` and `runtimeOptions`.
pub type Options = BTreeMap<String, String>;
/// Its text is shown to the user.
pub type TransformerError = Box<dyn std::error::Error + Send + Sync>;

/// A step of a pipeline in Rust, which a `RustTransformer` names by `registeredAs`.
pub trait Transformer: Send + Sync + 'static {
    /// Called for each batch of rows, and may give any number of rows.
    ///
    /// It is first called with no rows, to learn the columns. Every later result must have the same.
    fn transform(&self, rows: &RecordBatch, options: &Options) -> Result<RecordBatch, TransformerError>;
}

#[derive(Clone, Default)]
pub struct Extensions {
    pub(crate) transformers: BTreeMap<String, Arc<dyn Transformer>>,
    extractors: Extractors,
}

impl Extensions {
    #[must_use]
    pub fn with_transformer(mut self, name: &str, transformer: impl Transformer) -> Self {
        self.transformers.insert(name.to_owned(), Arc::new(transformer));
        self
    }

    /// It is asked before those that are added later, and before Limna's own readers.
    #[must_use]
    pub fn with_extractor(mut self, extractor: impl Extractor) -> Self {
        self.extractors.add(extractor);
        self
    }

    #[doc(hidden)]
    pub fn extractors(&self) -> &Extractors {
        &self.extractors
    }
}
