//! Finds what a transformer of one input is to do.

use limna_extensions::{Transformer, host};
use limna_model::settings::TransformerType;
use limna_model::{Error, Result};
use limna_query::spark::Frame;

use super::columns::{
    AddColumns, Choose, ConvertNulls, Deduplicate, Filter, Flatten, StandardizeNames, StandardizeTypes, Validate,
};
use super::encryption::Crypt;
use super::{Environment, debug, documents, own_code, planning};

pub(super) async fn apply(environment: &Environment, kind: &TransformerType, frame: Frame) -> Result<Frame> {
    let Environment { spark, secrets, has_rows, .. } = environment;
    let crypt = |settings, columns, encrypts| Crypt { settings, secrets, columns, encrypts };
    let transformer: &dyn Transformer = match kind {
        TransformerType::Filter(step) => &Filter(step),
        TransformerType::Whitelist(step) => &Choose { listed: &step.column_whitelist, keeps_listed: true },
        TransformerType::Blacklist(step) => &Choose { listed: &step.column_blacklist, keeps_listed: false },
        TransformerType::AdditionalColumns(step) => &AddColumns(step, environment),
        TransformerType::Deduplicate(step) => &Deduplicate(step, &environment.primary_key),
        TransformerType::Validation(step) => &Validate(step),
        TransformerType::StandardizeNames(step) => &StandardizeNames(step),
        TransformerType::StandardizeTypes(_) => &StandardizeTypes,
        TransformerType::ConvertNulls(step) => &ConvertNulls(step),
        TransformerType::Flatten(step) => &Flatten { explodes: step.enable_explode },
        TransformerType::Encrypt(step) => &crypt(&step.encryption, &step.encrypt_columns[..], true),
        TransformerType::Decrypt(step) => &crypt(&step.encryption, &step.decrypt_columns[..], false),
        TransformerType::Added(step) => {
            return planning::apply(environment, &*host::transformer(step)?, frame, Some(step.type_name()));
        }
        TransformerType::ToDocuments(step) => {
            return spark.documents(&frame, &step.column, &step.keep).map_err(|error| error.in_setting("keep"));
        }
        TransformerType::FromDocuments(step) => return documents::to_rows(environment, step, &frame),
        TransformerType::Debug(step) if *has_rows => return debug::show(spark, step, &frame).await.map(|()| frame),
        TransformerType::Python(step) => {
            let result = own_code::python(environment, step, &frame).await?;
            return if *has_rows { Ok(result) } else { result.traced_to(&[frame]) };
        }
        TransformerType::Repartition(_) | TransformerType::Debug(_) => return Ok(frame),
        TransformerType::Sql(_)
        | TransformerType::SqlMany(_)
        | TransformerType::Wrapper(_)
        | TransformerType::ToTables(_) => return Err(Error::internal("a query came to the wrong place")),
    };
    planning::apply(environment, transformer, frame, None)
}
