//! Applies an action's transformers. Each extends the plan of the one before.

mod columns;
mod debug;
mod documents;
mod encryption;
mod names;
mod own_code;
mod planning;
mod single;
pub(crate) mod tokens;

use std::path::PathBuf;

use limna_connectors::{Calls, Secrets};
use limna_model::names::{same_id, suggest};
use limna_model::settings::{Dialect, Either, Entries, Options, Sql, Transformer, TransformerType, Transforming};
use limna_model::{Error, Result};
use limna_query::spark::{Frame, Spark};

pub use self::own_code::act;
use crate::Variables;

const USUAL_STEP_NAME: &str = "sqlTransform";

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

/// The frames that a query can name, newest first.
type Views = Vec<(String, Frame)>;

struct Chain<'a> {
    environment: &'a Environment,
    views: Views,
    /// How many of the views are results, and not inputs.
    results: usize,
    input_ids: Vec<String>,
    output_ids: &'a [String],
    /// The rows so far, for an action with one output.
    current: Option<Frame>,
}

/// Gives a frame for each output. The main input comes first among the inputs.
pub async fn transform(
    environment: &Environment,
    settings: &Transforming,
    inputs: Views,
    output_ids: &[String],
) -> Result<Vec<Frame>> {
    apply_all(environment, settings, inputs, output_ids).await?.finish()
}

/// For an action that is not whole yet: its newest result, and all that a further step could name.
pub async fn transform_so_far(
    environment: &Environment,
    settings: &Transforming,
    inputs: Views,
    output_ids: &[String],
) -> Result<(Frame, Views)> {
    let chain = apply_all(environment, settings, inputs, output_ids).await?;
    let newest = chain.current.clone().or_else(|| Some(chain.views.first()?.1.clone()));
    let mut views = Views::new();
    for (name, frame) in chain.views.into_iter().filter(|(name, _)| name != tokens::ROWS_SO_FAR) {
        views.extend(views.iter().all(|(newer, _)| !same_id(newer, &name)).then_some((name, frame)));
    }
    Ok((newest.ok_or_else(|| Error::internal("an action has no input"))?, views))
}

async fn apply_all<'a>(
    environment: &'a Environment,
    settings: &Transforming,
    inputs: Views,
    output_ids: &'a [String],
) -> Result<Chain<'a>> {
    let input_ids = inputs.iter().map(|(id, _)| id.clone()).collect();
    let mut chain = Chain { environment, views: inputs, results: 0, input_ids, output_ids, current: None };
    if let Some(short) = &settings.transformer {
        let applied = match &short.sql_code {
            Either::Single(sql) => chain.query(sql, Dialect::Spark, &short.options, "sqlCode", None).await,
            Either::Block(queries) => chain.queries(queries, &short.options, "sqlCode").await,
        };
        applied.map_err(|error| error.in_setting("transformer"))?;
    }
    for (index, step) in settings.transformers.iter().enumerate() {
        chain.apply(step).await.map_err(|error| error.in_setting(format_args!("transformers[{index}]")))?;
    }
    Ok(chain)
}

/// The prepare phase's part: secrets and files are there.
pub fn check_transformers(environment: &Environment, settings: &Transforming) -> Vec<Error> {
    fn check(environment: &Environment, step: &Transformer) -> Result<()> {
        match &step.kind {
            TransformerType::Encrypt(step) => encryption::Cipher::new(&step.encryption, &environment.secrets).map(drop),
            TransformerType::Decrypt(step) => encryption::Cipher::new(&step.encryption, &environment.secrets).map(drop),
            TransformerType::Python(step) => own_code::python_source(environment, step).map(drop),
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

impl Chain<'_> {
    fn view(&self, name: &str) -> Option<&Frame> {
        self.views.iter().find(|(own, _)| same_id(own, name)).map(|(_, frame)| frame)
    }

    fn add(&mut self, name: &str, frame: Frame) {
        self.views.insert(0, (name.to_owned(), frame));
        self.results += 1;
    }

    fn rows_so_far(&self) -> Result<Frame> {
        if self.output_ids.len() > 1 {
            return Err(Error::invalid(
                "This makes one result, and the action has several outputs. Use a SQLDfsTransformer, or wrap it in a DfTransformerWrapperDfsTransformer.",
            ));
        }
        self.current
            .as_ref()
            .or_else(|| self.view(self.input_ids.first()?))
            .cloned()
            .ok_or_else(|| Error::internal("an action has no input"))
    }

    /// An action's one input stands for the rows so far.
    fn advance(&mut self, frame: Frame, name: Option<&str>) {
        if let [only] = &self.input_ids.clone()[..] {
            self.add(only, frame.clone());
        }
        self.add(name.unwrap_or(USUAL_STEP_NAME), frame.clone());
        self.add(tokens::ROWS_SO_FAR, frame.clone());
        self.current = Some(frame);
    }

    async fn plan(&self, sql: &str, dialect: Dialect, options: &Options, key: &str) -> Result<Frame> {
        let options = tokens::values(self.environment, options)?;
        let planning = async {
            let so_far = self.current.as_ref().map_or(self.input_ids[0].as_str(), |_| tokens::ROWS_SO_FAR);
            let sql = tokens::fill(sql, &options, so_far, self.views.iter().map(|(name, _)| name.as_str()))?;
            match dialect {
                Dialect::Spark => self.environment.spark.query(&sql, &self.views).await,
                Dialect::Limna => self.environment.spark.query_in_own_dialect(&sql, &self.views).await,
            }
        };
        planning.await.map_err(|error| error.in_setting(key))
    }

    async fn query(
        &mut self,
        sql: &str,
        dialect: Dialect,
        options: &Options,
        key: &str,
        name: Option<&str>,
    ) -> Result<()> {
        self.rows_so_far()?;
        let frame = self.plan(sql, dialect, options, key).await?;
        self.advance(frame, name);
        Ok(())
    }

    async fn queries(&mut self, queries: &Entries<Sql>, options: &Options, key: &str) -> Result<()> {
        let mut frames = Vec::new();
        for (name, sql) in queries {
            frames.push((name, self.plan(sql, Dialect::Spark, options, &format!("{key}.{name}")).await?));
        }
        self.current = None;
        for (name, frame) in frames {
            self.set_result(name, frame);
        }
        Ok(())
    }

    fn set_result(&mut self, name: &str, frame: Frame) {
        self.add(name, frame.clone());
        if matches!(self.output_ids, [only] if same_id(only, name)) {
            self.add(tokens::ROWS_SO_FAR, frame.clone());
            self.current = Some(frame);
        }
    }

    async fn apply(&mut self, step: &Transformer) -> Result<()> {
        match &step.kind {
            TransformerType::Sql(sql) => {
                self.query(&sql.code, sql.dialect, &sql.options, "code", step.name.as_deref()).await
            }
            TransformerType::SqlMany(sql) => self.queries(&sql.code, &sql.options, "code").await,
            TransformerType::ToTables(split) => {
                let input = self.current.take().or_else(|| self.view(self.input_ids.first()?).cloned());
                for (name, frame) in
                    documents::to_tables(split, &input.ok_or_else(|| Error::internal("an action has no input"))?)?
                {
                    self.set_result(name, frame);
                }
                Ok(())
            }
            TransformerType::Wrapper(wrapper) => {
                for name in &wrapper.sub_feeds_to_apply {
                    let frame = self
                        .view(name)
                        .cloned()
                        .ok_or_else(|| self.unknown(name, 0..self.views.len()).in_setting("subFeedsToApply"))?;
                    let (input_ids, output_ids) = (vec![name.clone()], std::slice::from_ref(name));
                    let mut inner = Chain {
                        views: vec![(name.clone(), frame)],
                        results: 0,
                        input_ids,
                        output_ids,
                        current: None,
                        ..*self
                    };
                    Box::pin(inner.apply(&wrapper.transformer))
                        .await
                        .map_err(|error| error.in_setting("transformer"))?;
                    self.set_result(name, inner.rows_so_far()?);
                }
                Ok(())
            }
            kind => {
                let frame = single::apply(self.environment, kind, self.rows_so_far()?).await?;
                self.advance(frame, step.name.as_deref());
                Ok(())
            }
        }
    }

    fn unknown(&self, name: &str, among: std::ops::Range<usize>) -> Error {
        let names = self.views[among].iter().map(|(name, _)| name.as_str()).filter(|name| *name != tokens::ROWS_SO_FAR);
        Error::invalid(format!("There is no result {name}. {}", suggest(name, names)))
    }

    fn finish(self) -> Result<Vec<Frame>> {
        if self.current.is_some() || (self.results == 0 && self.input_ids.len() == 1 && self.output_ids.len() == 1) {
            return Ok(vec![self.rows_so_far()?]);
        }
        let result = |id: &String| {
            let frame =
                self.views[..self.results].iter().find(|(name, _)| same_id(name, id)).map(|(_, frame)| frame.clone());
            frame.ok_or_else(|| {
                self.unknown(id, 0..self.results)
                    .within("Each output needs a query of its name")
                    .in_setting("transformers")
            })
        };
        self.output_ids.iter().map(result).collect()
    }
}
