//! Limna's own transformers, and the actions that are a list of them. Each step extends the plan of the one before.

mod columns;
mod debug;
mod documents;
mod encryption;
mod names;
mod python;
mod queries;
pub(crate) mod tokens;

use std::path::PathBuf;

use limna_connectors::{Calls, Secrets};
use limna_extensions::{host, in_setting};
use limna_model::settings::{
    self, ActionType, Dialect, Either, Entries, Sql, TransformerType, Transforming, WrapperStep,
};
use limna_model::{Error, Result};
use limna_query::spark::{Frame, Spark};

use self::columns::{
    AddColumns, Choose, ConvertNulls, Deduplicate, Filter, Flatten, StandardizeNames, StandardizeTypes, Validate,
};
use self::encryption::Crypt;
use self::queries::{Queries, Query};
use crate::plan::Views;
use crate::{ADDED_ACTIONS, ADDED_TRANSFORMERS, Action, Plan, Transformer, Variables};

/// What a step may use.
#[derive(Clone)]
pub struct Environment {
    pub spark: Spark,
    pub variables: Variables,
    pub secrets: Secrets,
    pub calls: Calls,
    pub lake: PathBuf,
    pub scratch: PathBuf,
    pub python: String,
    /// The main output's.
    pub primary_key: Vec<String>,
    /// In the init phase inputs have no rows, and nothing is to be reported on them.
    pub has_rows: bool,
}

impl Environment {
    fn schema(&self, setting: &str) -> Result<arrow::datatypes::SchemaRef> {
        self.secrets.confinement.check_schema(setting)?;
        limna_formats::declared::parse_schema(setting, &self.lake)
    }
}

/// Gives a frame for each output. The main input comes first among the inputs.
pub async fn transform(
    environment: &Environment,
    kind: &ActionType,
    inputs: Views,
    output_ids: &[String],
) -> Result<Vec<Frame>> {
    let (action, key) =
        (action_of(kind)?, if matches!(kind, ActionType::Added(_)) { "outputIds" } else { "transformers" });
    let planning = move |mut plan: Plan<'_>| {
        action.plan(&mut plan)?;
        Ok(plan.finish().map_err(|error| error.in_setting(key))?)
    };
    Plan::make(environment, inputs, output_ids, planning).await
}

/// For an action that is not whole yet: its newest result, and all that a further step could name.
pub async fn transform_so_far(
    environment: &Environment,
    kind: &ActionType,
    inputs: Views,
    output_ids: &[String],
) -> Result<(Frame, Views)> {
    let action = action_of(kind)?;
    Plan::make(environment, inputs, output_ids, move |mut plan| action.plan(&mut plan).map(|()| plan.so_far())).await
}

fn action_of(kind: &ActionType) -> Result<Box<dyn Action>> {
    Ok(match kind {
        ActionType::Added(added) => Box::new(Added(added.type_name().to_owned(), ADDED_ACTIONS.make(&added.own)?)),
        own => Box::new(Steps(own.transforming().ok_or_else(|| Error::internal("an action has no rows"))?.clone())),
    })
}

/// A CopyAction, CustomDataFrameAction, DeduplicateAction or HistorizeAction. They differ in how they are written.
struct Steps(Transforming);

impl Action for Steps {
    fn plan(&self, plan: &mut Plan<'_>) -> limna_extensions::Result<()> {
        if let Some(short) = &self.0.transformer {
            let (options, key) = (&short.options, "sqlCode");
            let transformer: &dyn Transformer = match &short.sql_code {
                Either::Single(sql) => &Query { sql, dialect: Dialect::Spark, options, key },
                Either::Block(queries) => &Queries { queries, options, key },
            };
            plan.step(None, transformer).map_err(in_setting("transformer"))?;
        }
        for (index, step) in self.0.transformers.iter().enumerate() {
            apply(plan, step).map_err(in_setting(&format!("transformers[{index}]")))?;
        }
        Ok(())
    }
}

fn apply(plan: &mut Plan<'_>, step: &settings::Transformer) -> limna_extensions::Result<()> {
    let environment = plan.environment;
    let crypt = |settings, columns, encrypts| Crypt { settings, secrets: &environment.secrets, columns, encrypts };
    let transformer: &dyn Transformer = match &step.kind {
        TransformerType::Sql(own) => {
            &Query { sql: &own.code, dialect: own.dialect, options: &own.options, key: "code" }
        }
        TransformerType::SqlMany(own) => &Queries { queries: &own.code, options: &own.options, key: "code" },
        TransformerType::Wrapper(own) => &Wrapper(own),
        TransformerType::Filter(own) => &Filter(own),
        TransformerType::Whitelist(own) => &Choose { listed: &own.column_whitelist, keeps_listed: true },
        TransformerType::Blacklist(own) => &Choose { listed: &own.column_blacklist, keeps_listed: false },
        TransformerType::AdditionalColumns(own) => &AddColumns(own, environment),
        TransformerType::Deduplicate(own) => &Deduplicate(own, &environment.primary_key),
        TransformerType::Validation(own) => &Validate(own),
        TransformerType::StandardizeNames(own) => &StandardizeNames(own),
        TransformerType::StandardizeTypes(_) => &StandardizeTypes,
        TransformerType::ConvertNulls(own) => &ConvertNulls(own),
        TransformerType::Flatten(own) => &Flatten { explodes: own.enable_explode },
        TransformerType::Encrypt(own) => &crypt(&own.encryption, &own.encrypt_columns[..], true),
        TransformerType::Decrypt(own) => &crypt(&own.encryption, &own.decrypt_columns[..], false),
        TransformerType::ToDocuments(own) => &documents::ToDocuments(own),
        TransformerType::FromDocuments(own) => &documents::ToRows(own),
        TransformerType::ToTables(own) => &documents::ToTables(own),
        TransformerType::Debug(own) => &debug::Report(own),
        TransformerType::Python(own) => &python::Python(own),
        TransformerType::Repartition(_) => &Unchanged,
        TransformerType::Added(own) => &Added(own.type_name().to_owned(), ADDED_TRANSFORMERS.make(own)?),
    };
    plan.step(step.name.as_deref(), transformer)
}

/// With the name of its type.
struct Added<T: ?Sized>(String, Box<T>);

impl Action for Added<dyn Action> {
    fn plan(&self, plan: &mut Plan<'_>) -> limna_extensions::Result<()> {
        plan.as_added(&self.0, |plan| self.1.plan(plan))
    }
}

impl Transformer for Added<dyn Transformer> {
    fn apply(&self, plan: &mut Plan<'_>) -> limna_extensions::Result<()> {
        plan.as_added(&self.0, |plan| self.1.apply(plan))
    }
}

struct Wrapper<'a>(&'a WrapperStep);

impl Transformer for Wrapper<'_> {
    fn apply(&self, plan: &mut Plan<'_>) -> limna_extensions::Result<()> {
        plan.names_results = true;
        for name in &self.0.sub_feeds_to_apply {
            let mut key = "subFeedsToApply";
            let outcome = plan.apply_to(name, |alone| {
                key = "transformer";
                let is_one_of_several = self.0.sub_feeds_to_apply.len() > 1;
                apply(alone, &self.0.transformer).map_err(|error| {
                    if is_one_of_several { host::fault(error).within(format_args!("For {name}")).into() } else { error }
                })
            });
            outcome.map_err(in_setting(key))?;
        }
        Ok(())
    }
}

struct Unchanged;

impl Transformer for Unchanged {
    fn apply(&self, _: &mut Plan<'_>) -> limna_extensions::Result<()> {
        Ok(())
    }
}

/// The prepare phase's part: secrets and files are there.
pub fn check_transformers(environment: &Environment, settings: &Transforming) -> Vec<Error> {
    fn check(environment: &Environment, step: &settings::Transformer) -> Result<()> {
        match &step.kind {
            TransformerType::Encrypt(step) => encryption::Cipher::new(&step.encryption, &environment.secrets).map(drop),
            TransformerType::Decrypt(step) => encryption::Cipher::new(&step.encryption, &environment.secrets).map(drop),
            TransformerType::Python(step) => python::source(environment, step).map(drop),
            TransformerType::Wrapper(step) => {
                check(environment, &step.transformer).map_err(|error| error.in_setting("transformer"))
            }
            _ => Ok(()),
        }
    }
    let faults = settings
        .transformers
        .iter()
        .enumerate()
        .filter_map(|(index, step)| Some((index, check(environment, step).err()?)));
    faults.map(|(index, error)| error.in_setting(format_args!("transformers[{index}]"))).collect()
}

/// What init can say of an action whose inputs have unknown columns. A query with tokens has to wait.
pub fn check_syntax(spark: &Spark, settings: &Transforming) -> Vec<Error> {
    let named = |key: String, queries: &Entries<Sql>| {
        queries.iter().map(|(name, sql)| (format!("{key}.{name}"), sql.clone())).collect::<Vec<_>>()
    };
    let short = settings.transformer.iter().flat_map(|short| match &short.sql_code {
        Either::Single(sql) => vec![("transformer.sqlCode".to_owned(), sql.clone())],
        Either::Block(queries) => named("transformer.sqlCode".to_owned(), queries),
    });
    let listed = settings.transformers.iter().enumerate().flat_map(|(index, step)| match &step.kind {
        TransformerType::Sql(step) if step.dialect == Dialect::Spark => {
            vec![(format!("transformers[{index}].code"), step.code.clone())]
        }
        TransformerType::SqlMany(step) => named(format!("transformers[{index}].code"), &step.code),
        _ => Vec::new(),
    });
    let whole = short.chain(listed).filter(|(_, sql)| !sql.contains("%{"));
    whole.filter_map(|(key, sql)| Some(spark.check_syntax(&sql).err()?.in_setting(key))).collect()
}
