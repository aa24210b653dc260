//! SQL functions for what moves and for geometry. Each stands beside its reference and an example.
//!
//! Geometry is plain WKB and moving values are plain structs, so that their Arrow type alone tells what they are.

mod arguments;
mod definition;
mod documents;
pub mod events;
mod geometry;
mod join;
mod moving;
mod output;
mod ranges;
mod reference;
mod relation;
mod spatial;
mod udf;

use std::sync::{Arc, LazyLock};

use datafusion::error::{DataFusionError, Result};
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::ScalarUDF;
use limna_extensions::{Function as Form, host};

use self::definition::{Body, Function, Section};
pub use self::geometry::wkb_of_text;
pub use self::join::{IndexedJoins, PlaceIndex};
pub use self::ranges::{implied_ranges, ranges_around};
pub use self::reference::{SAMPLE, examples, reference_page};

static SECTIONS: LazyLock<Vec<Section>> =
    LazyLock::new(|| moving::sections().into_iter().chain(spatial::sections()).chain([documents::section()]).collect());

fn functions() -> impl Iterator<Item = &'static Function> {
    SECTIONS.iter().flat_map(|section| &section.functions)
}

/// A function that has one of these names already, such as `length`, still gets the calls that fit none of ours.
pub fn register(registry: &mut dyn FunctionRegistry) -> Result<()> {
    let mut names: Vec<&str> = functions().map(|function| function.name).collect();
    names.sort_unstable();
    names.dedup();
    for name in names {
        let named = || functions().filter(|function| function.name == name);
        let forms = Vec::from_iter(named().map(|function| function as &dyn Form));
        if let Some(Function { body: Body::Aggregate(aggregate), .. }) = named().next() {
            registry.register_udaf(Arc::new(udf::Aggregate::new(name, forms, *aggregate).into()))?;
            continue;
        }
        let known = registry.udf(&name.to_lowercase()).ok();
        if known.as_ref().is_none_or(|known| known.inner().downcast_ref::<udf::Scalar>().is_none()) {
            registry.register_udf(Arc::new(udf::Scalar::new(name, forms, known).into()))?;
        }
    }
    Ok(())
}

/// Those that the program has added, in the place of any of their names.
pub fn register_added(registry: &mut dyn FunctionRegistry) -> Result<()> {
    for (name, _) in host::FUNCTIONS.all() {
        let forms = host::FUNCTIONS.all().iter().filter(|(own, _)| own.eq_ignore_ascii_case(name));
        registry.register_udf(Arc::new(scalar(name, forms.map(|(_, form)| form.as_ref()).collect())))?;
    }
    Ok(())
}

/// The forms are tried in their order.
pub fn scalar(name: &'static str, forms: Vec<&'static dyn Form>) -> ScalarUDF {
    udf::Scalar::new(name, forms, None).into()
}

fn pass_on(error: limna_model::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}
