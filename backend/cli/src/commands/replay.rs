use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use arrow::array::{AsArray, RecordBatch};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::{Field, Schema, TimestampMicrosecondType};
use axum::http::{Method, StatusCode, header};
use limna_formats::{Decoder, Input, ResultWriter, Sample, rfc3339};
use limna_model::names::{free_name, same_id};
use limna_model::units::counted;
use limna_model::wire::{LakeSummary, ObjectSummary, PushAnswer};
use limna_model::{Decoding, Format, MovingPoint, Overrides};
use tokio::time::Instant;

use crate::arguments::Replay;
use crate::client::{Client, Refused};
use crate::output::{print, progress_bar, warn};

/// A file need not be in time order, so it is held whole.
const MAX_RECORDING_BYTES: usize = 2 << 30;
const ROWS_PER_PUSH: usize = 5_000;
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

struct Recording {
    batches: Vec<RecordBatch>,
    roles: MovingPoint,
    /// Each row's time, batch and place in it, in time order. Rows without a time come first.
    order: Vec<(Option<i64>, usize, usize)>,
}

pub(super) async fn run(client: &Client, options: Replay) -> Result<()> {
    let summary: LakeSummary = client.get("/api/v1/lake").await?.json().await?;
    let is_target = |object: &&ObjectSummary| {
        [Some(&object.id), object.input.as_ref(), object.output.as_ref()]
            .into_iter()
            .flatten()
            .any(|id| same_id(id, &options.to))
    };
    let stream_and_table = || summary.objects.iter().filter(is_target);

    let (file, mut overrides) = (options.file.clone(), Overrides::from(options.roles));
    overrides.time_zone =
        overrides.time_zone.or_else(|| stream_and_table().find_map(|object| object.time_zone.clone()));
    let recording = tokio::task::spawn_blocking(move || Recording::read(&file, &overrides)).await?;
    let mut recording = recording.with_context(|| options.file.display().to_string())?;
    if let Some(roles) = stream_and_table().find_map(|object| object.moving_point.as_ref()) {
        recording.rename_roles(roles)?;
    }
    let [id, time, lon, lat] = recording.roles.columns().map(|name| Some(name.to_owned()));
    let parameters = serde_urlencoded::to_string(Overrides { id, time, lon, lat, ..Overrides::default() })?;
    let route = format!("/api/v1/streams/{}?{parameters}", options.to);

    let first_time = recording.order.iter().find_map(|(time, ..)| *time).unwrap_or(0);
    let due_after = |time: Option<i64>| {
        Duration::from_secs_f64((time.unwrap_or(first_time) - first_time) as f64 / 1e6 / options.speed)
    };
    let (start, bar) = (Instant::now(), progress_bar(recording.order.len() as u64));
    let (mut rest, mut total) = (&recording.order[..], PushAnswer { accepted: 0, rejected: 0 });
    while let Some(&(next_time, ..)) = rest.first() {
        if let Some(wait) = due_after(next_time).checked_sub(start.elapsed()) {
            tokio::time::sleep(wait.max(SHORTEST_PAUSE)).await;
        }
        let elapsed = start.elapsed();
        let due;
        (due, rest) =
            rest.split_at(rest.partition_point(|(time, ..)| due_after(*time) <= elapsed).clamp(1, ROWS_PER_PUSH));
        let answer = push(client, &route, recording.encode(due)?).await?;
        total = PushAnswer { accepted: total.accepted + answer.accepted, rejected: total.rejected + answer.rejected };
        bar.inc(due.len() as u64);
        bar.set_message(next_time.map(rfc3339).unwrap_or_default());
    }
    drop(bar);
    print(format!("Replayed {} into {}, rejected {}.\n", counted(total.accepted, "row"), options.to, total.rejected))
}

async fn push(client: &Client, route: &str, body: Vec<u8>) -> Result<PushAnswer> {
    loop {
        let request = client.request(Method::POST, route).header(header::CONTENT_TYPE, Format::JsonLines.media_type());
        match client.send(request, body.clone()).await {
            Err(error)
                if error
                    .downcast_ref::<Refused>()
                    .is_some_and(|refused| refused.0.status == StatusCode::TOO_MANY_REQUESTS) => {}
            outcome => return outcome?.json().await,
        }
    }
}

impl Recording {
    fn read(path: &Path, overrides: &Overrides) -> Result<Self> {
        let input = Input::file(&path.file_name().unwrap_or_default().to_string_lossy(), path.to_owned());
        let mut decoding = Decoding::default().with(overrides);
        if decoding.part.is_none() {
            decoding.part = limna_formats::parts(&input, &decoding)?.into_iter().next().map(|first| first.name);
        }
        let detection = Sample::read(&input, &decoding)?.detect(overrides)?;
        let Some(roles) = detection.settings.roles.clone() else {
            let no_roles = "no time and position were found to play it by. Name them with --time, --lon and --lat.";
            bail!(detection.question.unwrap_or_else(|| no_roles.to_owned()));
        };
        detection.warnings.iter().for_each(|warning| warn(warning));

        // The first pass settles the types, so that every batch of the second has the same.
        let mut decoder = Decoder::new(&input, &detection.settings, &Schema::empty())?;
        let (mut batches, mut bytes, mut rejected, mut first_reject) = (Vec::new(), 0, 0, None);
        loop {
            while decoder.next_batch()?.is_some() {}
            let is_settled = !decoder.is_outdated();
            decoder.restart()?;
            if is_settled {
                break;
            }
        }
        while let Some(part) = decoder.next_batch()? {
            bytes += part.batch.get_array_memory_size();
            ensure!(bytes <= MAX_RECORDING_BYTES, "its rows take more than 2 GiB. Split the file, or import it.");
            rejected += part.rejects.len() as u64;
            first_reject = first_reject.or(part.rejects.into_iter().next());
            batches.push(limna_storage::conform(&part.batch, &decoder.schema())?);
        }
        if let Some(first) = first_reject {
            warn(&format!(
                "Leaving out {} that cannot be read. The first is at {}.",
                counted(rejected, "record"),
                first.describe()
            ));
        }
        let mut order = Vec::new();
        for (index, batch) in batches.iter().enumerate() {
            let times = batch
                .column_by_name(&roles.time)
                .and_then(|times| times.as_primitive_opt::<TimestampMicrosecondType>());
            order.extend(
                times.context("its times are missing")?.iter().enumerate().map(|(row, time)| (time, index, row)),
            );
        }
        order.sort_unstable();
        Ok(Self { batches, roles, order })
    }

    /// Gives the file's id, time and position the names that they have in the stream.
    fn rename_roles(&mut self, wanted: &MovingPoint) -> Result<()> {
        for batch in &mut self.batches {
            let schema = batch.schema();
            let rename = |field: &Arc<Field>| {
                let name = match self.roles.columns().iter().position(|role| role == field.name()) {
                    Some(role) => wanted.columns()[role].to_owned(),
                    None => free_name(field.name(), |name| wanted.columns().contains(&name)),
                };
                field.as_ref().clone().with_name(name)
            };
            let renamed = Schema::new(schema.fields().iter().map(rename).collect::<Vec<_>>());
            *batch = RecordBatch::try_new(Arc::new(renamed), batch.columns().to_vec())?;
        }
        self.roles = wanted.clone();
        Ok(())
    }

    fn encode(&self, rows: &[(Option<i64>, usize, usize)]) -> Result<Vec<u8>> {
        let places: Vec<(usize, usize)> = rows.iter().map(|&(_, batch, row)| (batch, row)).collect();
        let batch = interleave_record_batch(&self.batches.iter().collect::<Vec<_>>(), &places)?;
        Ok(ResultWriter::encode(Format::JsonLines, &batch)?)
    }
}
