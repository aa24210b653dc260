//! Real-time intake: a message is decoded, logged, shown and acknowledged, in that order.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use bytes::Bytes;
use limna_formats::{Decoded, Decoder, Input, Reject, Sample};
use limna_model::wire::PushAnswer;
use limna_model::{Context, DataObject, DecodeSettings, Decoding, Error, ErrorKind, Format, Overrides, Result};
use limna_storage::{Envelope, LogRecord, Sequence, blocking, now_micros, with_origin, with_origin_columns};

use crate::access::{Caller, Need};
use crate::container::{Message, Table};
use crate::lake::{Lake, Shared};
use crate::replication;
use crate::room::Held;
use crate::target::{Route, Target};

pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
const MAX_DECODED_BYTES: usize = 512 << 20;
const MAX_KEY_BYTES: usize = 255;

#[derive(Clone, Debug)]
pub struct Push {
    pub format: Format,
    /// At most [`MAX_MESSAGE_BYTES`], which the caller enforces while it reads.
    pub body: Bytes,
    pub idempotency_key: Option<String>,
    /// Only the first push, which makes the stream, has use for these.
    pub overrides: Overrides,
    /// Of a blob: a JSON object with what its sender says of it, which counts above what an extractor finds.
    pub about: Option<String>,
}

impl Push {
    pub fn new(format: Format, body: Bytes) -> Self {
        Self { format, body, idempotency_key: None, overrides: Overrides::default(), about: None }
    }

    fn input(&self, name: &str, arrived_at: i64) -> Input {
        Input::message(name, self.format, self.body.clone(), arrived_at).described(self.about.clone())
    }
}

impl Lake {
    /// Returns once the message is durable and its rows can be queried. The first push makes the stream.
    pub async fn push(&self, caller: &Caller, name: &str, push: Push) -> Result<PushAnswer> {
        if push.idempotency_key.as_ref().is_some_and(|key| key.is_empty() || key.len() > MAX_KEY_BYTES) {
            return Err(Error::invalid(format!("An Idempotency-Key must have 1 to {MAX_KEY_BYTES} characters.")));
        }
        let (acting, loaded) = (self.acting_for(caller, Need::Push(name))?, self.0.configuration.current());
        let owner = acting.admit_to(&loaded.project, name).await?;
        self.0.data.check_held()?;
        let is_replicated = |own: &DataObject| own.is_change_log() || loaded.project.replicator(&own.id).is_some();
        let changes = loaded
            .project
            .data_object(name)
            .filter(|own| is_replicated(own))
            .map(|_| Target::of(&loaded.project, name));
        let changes = changes
            .map(|target| target.and_then(|own| own.admit(&loaded.project).map(|_| own.stream_id)))
            .transpose()?;
        // A task of its own, so that a caller who leaves cannot stop it between the log and the container.
        let (lake, caller, name) = (self.clone(), caller.clone(), name.to_owned());
        let taking = async move { take_in(&lake.0, &caller, Destination::Named(&name, owner.as_deref()), push).await };
        let answer = self.0.tasks.spawn(taking).await.or_bug()??;
        if let Some(stream_id) = changes {
            replication::after_push(self, &stream_id).await;
        }
        Ok(answer)
    }

    /// For Limna's own sources and actions. `cursor` is an owner and how far it has got, and is stored with the message.
    pub(crate) async fn pass_on(
        &self,
        route: Arc<Route>,
        (format, body): (Format, Bytes),
        cursor: Option<(String, String)>,
    ) -> Result<PushAnswer> {
        let (lake, push) = (self.clone(), Push::new(format, body));
        let on_its_way = Arc::clone(&self.0.live.handing_in).read_owned().await;
        let taking = async move {
            let _held = on_its_way;
            take_in(&lake.0, &Caller::system(), Destination::Own(route, cursor), push).await
        };
        self.0.tasks.spawn(taking).await.or_bug()?
    }
}

enum Destination<'a> {
    /// With the analyst who is to own it, if it is new.
    Named(&'a str, Option<&'a str>),
    /// There is nobody to refuse a message to, so one that cannot be read is stored as a reject.
    Own(Arc<Route>, Option<(String, String)>),
}

async fn take_in(lake: &Shared, caller: &Caller, destination: Destination<'_>, push: Push) -> Result<PushAnswer> {
    let limits = lake.configuration.current().project.global.intake.clone();
    let memory =
        lake.room.reserve(push.body.len() as u64, limits.memory_limit.0, || lake.flush_wanted.notify_one()).await?;
    let (route, cursor, keeps_all) = match destination {
        Destination::Named(name, owner) => (route(lake, name, Some((&push, owner))).await?, None, false),
        Destination::Own(route, cursor) => (route, cursor, true),
    };
    refuse_other_settings(&route.settings, &push.overrides)?;
    let table = &route.table;
    let in_message = |error: Error| if error.kind == ErrorKind::Invalid { error.within("The message") } else { error };
    let received_at = now_micros();
    let decode = async |schema: SchemaRef| {
        let (route, input) = (Arc::clone(&route), push.input(&route.table.name, received_at));
        let before = Arc::clone(&schema);
        match blocking(move || decode(Some(&route.table), &input, &route.settings, &schema)).await {
            Err(error) if keeps_all => Ok(Rows::rejected(&before, &error, &push.body)),
            outcome => outcome.map_err(in_message),
        }
    };

    // Messages are decoded side by side. Only one that changes the schema has to be decoded again, in its turn.
    let presumed = table.state.lock().newest_schema();
    let early = decode(Arc::clone(&presumed)).await;
    let turn = table.admitting.lock().await;
    if let Some((answer, sequence)) = earlier_answer(lake, &route, &push).await? {
        drop(turn);
        return acknowledge(lake, table, sequence).await.map(|()| answer);
    }
    let schema = table.state.lock().newest_schema();
    let rows = match early {
        Ok(rows) if Arc::ptr_eq(&rows.schema, &presumed) && schema == presumed => rows,
        Err(error) if schema == presumed => return Err(error),
        _ => decode(schema).await?,
    };
    let envelope = Envelope {
        stream: route.stream,
        // Rows of NMEA may have taken that time, and must get the same when they are decoded again.
        arrived_at: if push.format == Format::Nmea { received_at } else { now_micros() },
        caller: caller.name.clone(),
        decoding: route.decoding,
        format: Some(push.format),
        idempotency_key: push.idempotency_key.clone(),
        cursor,
        about: push.about.clone(),
        tick: None,
    };
    let (answer, sequence) = {
        // Under the lock, so that whoever trims the log finds each numbered message in its table.
        let mut state = table.state.lock();
        let message = rows.into_message(lake.log.append(envelope, push.body.clone())?, memory)?;
        let (answer, sequence) = (message.answer(), message.record.sequence);
        state.rate.add(answer.accepted);
        state.push(Arc::new(message));
        if state.message_bytes >= limits.flush_size.0 {
            lake.flush_wanted.notify_one();
        }
        (answer, sequence)
    };
    drop(turn);
    acknowledge(lake, table, sequence).await?;
    lake.counters.count_push(&answer);
    Ok(answer)
}

/// A client may send the first push's options with every push, but others would be ignored without a word.
fn refuse_other_settings(settings: &DecodeSettings, given: &Overrides) -> Result<()> {
    if *given == Overrides::default() {
        return Ok(());
    }
    let others = Overrides { id: None, time: None, lon: None, lat: None, ..given.clone().beyond(&settings.decoding) };
    let (others, own) = (serde_json::to_value(others).or_bug()?, serde_json::to_value(&settings.decoding).or_bug()?);
    let Some((name, _)) = others.as_object().and_then(|all| all.iter().find(|(_, value)| !value.is_null())) else {
        return Ok(());
    };
    let own = match (name.as_str(), &own[name]) {
        (_, serde_json::Value::String(text)) => text.clone(),
        ("timeZone", _) => "UTC".to_owned(),
        ("timeFormat", _) => "iso".to_owned(),
        (_, other) => other.to_string().replace("null", "not set"),
    };
    let message =
        format!("This stream's {name} is {own}. Change it in the stream's configuration, or leave ?{name} out.");
    Err(Error::new(ErrorKind::Conflict, message))
}

pub(crate) async fn acknowledge(lake: &Shared, table: &Table, sequence: Sequence) -> Result<()> {
    lake.log.wait_durable(sequence).await.inspect_err(|_| table.forget_lost(&lake.log))?;
    table.show_through(sequence);
    Ok(())
}

/// Memory is asked first: a key leaves it only once the database has it.
async fn earlier_answer(lake: &Shared, route: &Route, push: &Push) -> Result<Option<(PushAnswer, Sequence)>> {
    let Some(key) = &push.idempotency_key else { return Ok(None) };
    let in_memory = route.table.state.lock().with_key(route.stream, key);
    let (answer, sequence, is_same_body) = match in_memory {
        Some(message) => (message.answer(), message.record.sequence, message.record.body == push.body),
        None => {
            let Some(kept) = lake.repository.keyed_answer(route.stream, key, now_micros()).await? else {
                return Ok(None);
            };
            let answer = PushAnswer { accepted: kept.accepted.unsigned_abs(), rejected: kept.rejected.unsigned_abs() };
            (answer, Sequence::default(), kept.body_hash == body_hash(&push.body))
        }
    };
    if !is_same_body {
        let message =
            format!("The Idempotency-Key \"{key}\" was used for another body. Give each message a key of its own.");
        return Err(Error::new(ErrorKind::KeyReused, message));
    }
    Ok(Some((answer, sequence)))
}

pub(crate) fn body_hash(body: &[u8]) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(body))
}

/// `first` declares the stream, if that is needed, for an analyst or for all.
pub(crate) async fn route(lake: &Shared, name: &str, first: Option<(&Push, Option<&str>)>) -> Result<Arc<Route>> {
    let owner = first.and_then(|(_, owner)| owner);
    if let Some(route) = lake.configuration.current().routes.lock().get(name).filter(|_| owner.is_none()) {
        return Ok(Arc::clone(route));
    }
    let loaded = lake.configuration.usable(&lake.tables).await?;
    let target = Target::of(&loaded.project, name)?.owned_by(owner)?;
    first.map(|_| target.admit(&loaded.project)).transpose()?;
    if let Some((push, _)) = first.filter(|_| !target.is_connected) {
        declare_stream(lake, target, push).await?;
    }
    let loaded = lake.configuration.current();
    let target = Target::of(&loaded.project, name)?.owned_by(owner)?;
    crate::import::take_back(lake, &target).await?;
    let route = Arc::new(target.route(&lake.tables, target.settings.clone().unwrap_or_default()).await?);
    loaded.routes.lock().insert(name.to_owned(), Arc::clone(&route));
    Ok(route)
}

async fn declare_stream(lake: &Shared, target: Target, push: &Push) -> Result<()> {
    let (input, overrides) = (push.input(&target.table_name, now_micros()), push.overrides.clone());
    let declared = target.settings.clone();
    let found = blocking(move || {
        let sample = Sample::read(&input, &Decoding::default().with(&overrides))?;
        if !sample.has_records() {
            return Err(Error::invalid("it has no record to find the columns from. Send at least one."));
        }
        let detection = sample.detect(&overrides)?;
        let settings = match (declared, detection.question) {
            (Some(declared), _) => DecodeSettings { roles: declared.roles, ..detection.settings },
            (None, Some(question)) => {
                return Err(Error::invalid(format!(
                    "{question} A push takes the options as ?timeFormat=…, ?time=… and so on."
                )));
            }
            (None, None) => detection.settings,
        };
        let mut decoder = Decoder::new(&input, &settings, &Schema::empty())?;
        while decoder.next_batch()?.is_some() {}
        Ok((settings, decoder.schema()))
    });
    let (settings, schema) =
        found.await.map_err(|error| error.within(format_args!("The first message to {}", target.id)))?;
    let table = lake.tables.get_or_open(&target.table_name).await?;
    let _declaring = table.importing.lock().await;
    lake.configuration.declare(&lake.tables, &target, Some((&settings, &schema))).await
}

/// A decoded message that has no sequence number yet.
pub(crate) struct Rows {
    /// The very schema that it was decoded against, if it changes nothing.
    pub(crate) schema: SchemaRef,
    pub(crate) parts: Vec<Decoded>,
}

/// Gives the same rows whenever it is given the same bytes, settings and table, which is what replay rests on.
pub(crate) fn decode(
    table: Option<&Table>,
    input: &Input,
    settings: &DecodeSettings,
    schema: &SchemaRef,
) -> Result<Rows> {
    let mut decoder = Decoder::new(input, settings, schema)?;
    loop {
        let (mut parts, mut bytes) = (Vec::new(), 0);
        while let Some(part) = decoder.next_batch()? {
            bytes += memory_of(&part);
            if bytes > MAX_DECODED_BYTES {
                let message =
                    format!("The message's rows would take over {} MiB. Send it in parts.", MAX_DECODED_BYTES >> 20);
                return Err(Error::new(ErrorKind::TooLarge, message));
            }
            parts.push(part);
        }
        if is_settled(&mut decoder, table, schema) {
            let decoded = with_origin_columns(&decoder.schema());
            return Ok(Rows { schema: if decoded == *schema { Arc::clone(schema) } else { decoded }, parts });
        }
        decoder.restart()?;
    }
}

/// Whether the pass that the decoder has just finished stands. If not, it has to start over with wider types.
/// A rebuild has no table, since it decodes all again where a type changes.
pub(crate) fn is_settled(decoder: &mut Decoder, table: Option<&Table>, before: &Schema) -> bool {
    let rounded = table.map(|table| rounded_columns(table, before, &decoder.schema())).unwrap_or_default();
    rounded.iter().for_each(|column| decoder.widen_to_text(column));
    rounded.is_empty() && !decoder.is_outdated()
}

/// The columns whose stored integers would be rounded by becoming doubles.
pub(crate) fn rounded_columns(table: &Table, before: &Schema, after: &Schema) -> Vec<String> {
    let becomes_double =
        |name: &str| after.field_with_name(name).is_ok_and(|field| *field.data_type() == DataType::Float64);
    let integers =
        before.fields().iter().filter(|field| *field.data_type() == DataType::Int64).map(|field| field.name());
    integers.filter(|name| becomes_double(name) && table.state.lock().has_long_integers(name)).cloned().collect()
}

fn memory_of(part: &Decoded) -> usize {
    let rejects: usize = part.rejects.iter().map(|reject| 100 + reject.reason.len() + reject.excerpt.len()).sum();
    part.batch.get_array_memory_size() + 16 * part.places.len() + rejects
}

impl Rows {
    /// For a message that cannot be read at all. Its bytes still go to `raw`.
    pub(crate) fn rejected(schema: &Schema, error: &Error, body: &[u8]) -> Self {
        const EXCERPT_BYTES: usize = 2_000;
        let excerpt = String::from_utf8_lossy(&body[..body.len().min(EXCERPT_BYTES)]).into_owned();
        let part = Decoded {
            batch: RecordBatch::new_empty(Arc::new(Schema::empty())),
            places: Vec::<i64>::new().into(),
            rejects: vec![Reject { place: 1, line: None, reason: format!("the whole message: {error}"), excerpt }],
            not_fixes: 0,
        };
        Self { schema: with_origin_columns(schema), parts: vec![part] }
    }

    pub(crate) fn into_message(self, record: LogRecord, mut memory: Held) -> Result<Message> {
        const BOOKKEEPING_BYTES: usize = 1_024;
        memory.grow((BOOKKEEPING_BYTES + self.parts.iter().map(memory_of).sum::<usize>()) as u64);
        let (mut batches, mut rejects) = (Vec::new(), Vec::new());
        for part in self.parts {
            rejects.extend(part.rejects);
            if !part.places.is_empty() {
                batches.push(with_origin(&part.batch, record.sequence, part.places)?);
            }
        }
        Ok(Message { record, schema: self.schema, batches, rejects, taken_at: Instant::now(), memory })
    }
}
