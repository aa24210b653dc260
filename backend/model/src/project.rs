//! What a lake's configuration declares.

use std::collections::HashMap;
use std::time::Duration;

use crate::names::{column_name, same_id, sql_name};
use crate::settings::{
    ActionSettings, ActionType, ConnectionSettings, ExecutionMode, Files, Global, MergeOptions, Nothing,
    ObjectSettings, ObjectType, PostgresSource, ReplicaOf, SaveMode, SaveModeOptions, Schedule, StreamSource,
    TableWriting, Topic, ViewSettings,
};
use crate::{ColumnSetting, Decoding, Format, Making, MovingPoint, Zone};

/// Every id that it mentions is declared in it.
#[derive(Clone, Debug)]
pub struct Project {
    pub global: Global,
    connections: Vec<(String, ConnectionSettings)>,
    data_objects: Vec<DataObject>,
    actions: Vec<Action>,
    /// By SQL name.
    uses: HashMap<String, Uses>,
}

/// Indexes of a data object, and of the actions around it.
#[derive(Clone, Debug, Default)]
struct Uses {
    object: Option<usize>,
    readers: Vec<usize>,
    writers: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DataObject {
    pub id: String,
    /// As stated, or else as placed.
    pub zone: Zone,
    /// With the connection's prefix and database filled in.
    pub settings: ObjectSettings,
    /// The analyst in whose file it is, as [`crate::names::owner_name`] spells them.
    pub owner: Option<String>,
    /// The agent whose action reads it. It lies in that one's network, and cannot be reached from the lake's.
    pub agent: Option<String>,
}

/// How a table's rows tell the time. The spans are microseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventTime {
    pub column: String,
    pub allowed_lateness: i64,
    pub max_ahead: i64,
    pub tick_after: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub id: String,
    pub settings: ActionSettings,
    /// As that of a data object. It runs with their rights.
    pub owner: Option<String>,
}

impl Project {
    pub fn new(
        global: Global,
        connections: Vec<(String, ConnectionSettings)>,
        data_objects: Vec<DataObject>,
        actions: Vec<Action>,
    ) -> Self {
        let mut uses: HashMap<String, Uses> = HashMap::new();
        for (index, action) in actions.iter().enumerate() {
            action.input_ids().iter().for_each(|id| uses.entry(sql_name(id)).or_default().readers.push(index));
            action.output_ids().iter().for_each(|id| uses.entry(sql_name(id)).or_default().writers.push(index));
        }
        let mut project = Self { global, connections, data_objects: Vec::new(), actions, uses };
        data_objects.into_iter().for_each(|object| project.add(object));
        project
    }

    pub fn add(&mut self, mut object: DataObject) {
        let readers = self.readers(&object.id).iter().map(|&index| &self.actions[index].settings);
        object.agent = readers.filter(|_| !object.is_of_lake()).find_map(|own| own.agent_id.clone());
        let of_set = object.replica_of().map_or(&[][..], |own| self.writers(&own.set_id)).to_vec();
        let uses = self.uses.entry(sql_name(&object.id)).or_default();
        uses.object = Some(self.data_objects.len());
        uses.writers.extend(of_set);
        self.data_objects.push(object);
    }

    pub fn data_objects(&self) -> &[DataObject] {
        &self.data_objects
    }

    pub fn actions(&self) -> &[Action] {
        &self.actions
    }

    pub fn connections(&self) -> &[(String, ConnectionSettings)] {
        &self.connections
    }

    pub fn connection(&self, id: &str) -> Option<&ConnectionSettings> {
        self.connections.iter().find(|(known, _)| same_id(known, id)).map(|(_, settings)| settings)
    }

    /// Whether its files are on another machine.
    pub fn is_remote(&self, object: &DataObject) -> bool {
        let connection = object.files().and_then(|files| self.connection(files.connection_id.as_ref()?));
        connection.is_some_and(|own| own.kind.is_remote())
    }

    /// Each once, as the configuration first spells it.
    pub fn agents(&self) -> Vec<&String> {
        let of_actions = self.actions.iter().filter_map(|own| own.settings.agent_id.as_ref());
        let mut ids = Vec::from_iter(of_actions.chain(self.data_objects.iter().filter_map(DataObject::source_agent)));
        ids.sort_by_key(|id| sql_name(id));
        ids.dedup_by(|later, first| same_id(later, first));
        ids
    }

    pub fn data_object(&self, id: &str) -> Option<&DataObject> {
        Some(&self.data_objects[self.uses.get(&sql_name(id))?.object?])
    }

    pub fn place(&mut self, id: &str, zone: Zone) {
        if let Some(index) = self.uses.get(&sql_name(id)).and_then(|uses| uses.object) {
            self.data_objects[index].zone = zone;
        }
    }

    /// Gives each view the roles and the time of its table, as far as it shows their columns.
    pub fn complete_views(&mut self) {
        for index in 0..self.data_objects.len() {
            let object = &self.data_objects[index];
            let Some((view, table)) = object.view().map(|view| (view, self.behind(object))) else { continue };
            let is_shown = |name: &String| !view.withholds(&column_name(name));
            let mut roles = table.settings.moving_point.clone();
            roles.take_if(|own| ![&own.id, &own.time, &own.lon, &own.lat].into_iter().all(is_shown));
            roles.iter_mut().for_each(|own| drop(own.alt.take_if(|alt| !is_shown(alt))));
            let mut time = table.settings.event_time.clone();
            time.column = self.event_time(table).map(|own| own.column).filter(is_shown);
            let settings = &mut self.data_objects[index].settings;
            (settings.moving_point, settings.event_time) = (settings.moving_point.take().or(roles), time);
        }
    }

    /// The table of a view, and any other object itself.
    pub fn behind<'a>(&'a self, object: &'a DataObject) -> &'a DataObject {
        object.view().and_then(|view| self.data_object(&view.input_id)).unwrap_or(object)
    }

    /// A copy from a stream that is not its plain one still follows it: it appends each row once, and is
    /// started by each arrival if it is the stream's only way into a table.
    pub fn follow_streams(&mut self, on_arrival: &Schedule) {
        for index in 0..self.actions.len() {
            let action = &self.actions[index];
            let ActionType::Copy(copy) = &action.settings.kind else { continue };
            let stream =
                self.data_object(&copy.ends.input_id).filter(|input| input.is_stream() && !self.is_intake(action));
            let Some((stream, output)) = stream.zip(self.data_object(&copy.ends.output_id)) else { continue };
            let (appends, has_intake) =
                (action.save_mode(output) == SaveMode::Append, self.intake(&stream.id).is_some());
            let settings = &mut self.actions[index].settings;
            settings.execution_mode =
                settings.execution_mode.take().or_else(|| appends.then(|| ExecutionMode::State(Box::new(Nothing {}))));
            settings.schedule = settings.schedule.take().or_else(|| (!has_intake).then(|| on_arrival.clone()));
        }
    }

    /// Indexes of the actions that read a data object, recursive inputs aside.
    pub fn readers(&self, id: &str) -> &[usize] {
        self.uses.get(&sql_name(id)).map_or(&[], |uses| &uses.readers)
    }

    /// Indexes of the actions that write a data object.
    pub fn writers(&self, id: &str) -> &[usize] {
        self.uses.get(&sql_name(id)).map_or(&[], |uses| &uses.writers)
    }

    /// The action that puts a stream's rows into a table as they arrive. `id` may be that of either.
    pub fn intake(&self, id: &str) -> Option<&Action> {
        let around = self.readers(id).iter().chain(self.writers(id));
        around.map(|&index| &self.actions[index]).find(|action| self.is_intake(action))
    }

    /// A stream's first plain copy needs no run.
    pub fn is_intake(&self, action: &Action) -> bool {
        let Some(ends) = action.settings.kind.ends().filter(|_| self.is_plain_copy(action)) else { return false };
        let mut readers = self.readers(&ends.input_id).iter().map(|&index| &self.actions[index]);
        readers.find(|reader| self.is_plain_copy(reader)).is_some_and(|first| first.id == action.id)
    }

    fn is_plain_copy(&self, action: &Action) -> bool {
        let ActionSettings {
            kind: ActionType::Copy(copy),
            execution_mode: None,
            execution_condition: None,
            metrics_fail_condition: None,
            schedule: None,
            agent_id: None,
            ..
        } = &action.settings
        else {
            return false;
        };
        let steps = &copy.transforming;
        let takes_any_row = |table: &DataObject| {
            let ObjectSettings { constraints, expectations, schema_min, kind, .. } = &table.settings;
            matches!(kind, ObjectType::Delta(_))
                && matches!(table.save_mode(), SaveMode::Overwrite | SaveMode::Append)
                && constraints.is_empty()
                && expectations.is_empty()
                && schema_min.is_none()
                && table.partitions().is_empty()
        };
        self.data_object(&copy.ends.input_id).is_some_and(DataObject::is_stream)
            && self.data_object(&copy.ends.output_id).is_some_and(takes_any_row)
            && steps.transformers.is_empty()
            && steps.transformer.is_none()
            && steps.expectations.is_empty()
            && copy.save_mode_options.is_none()
    }

    /// The Delta table that holds an object's rows. A stream with no plain copy has one of its own.
    pub fn table_of(&self, object: &DataObject) -> Option<String> {
        if !object.is_stream() {
            return object.table_name();
        }
        match self.intake(&object.id) {
            Some(intake) => self.data_object(&intake.output_ids()[0])?.table_name(),
            None => (!self.readers(&object.id).is_empty()).then(|| format!("raw-{}", sql_name(&object.id))),
        }
    }

    /// A stream and the table that it fills keep the same time, whichever of them states it.
    pub fn event_time(&self, object: &DataObject) -> Option<EventTime> {
        let ends = self.intake(&object.id).into_iter().flat_map(|own| own.output_ids().iter().chain(own.input_ids()));
        let mut objects: Vec<&DataObject> = ends.filter_map(|id| self.data_object(id)).chain([object]).collect();
        objects.sort_by_key(|own| own.settings.event_time.column.is_none());
        objects.into_iter().find_map(|own| {
            let (settings, micros) = (&own.settings.event_time, |span: Duration| span.as_micros().min(1 << 60) as i64);
            let column = settings.column.as_ref().or(own.settings.moving_point.as_ref().map(|roles| &roles.time))?;
            Some(EventTime {
                column: column_name(column),
                allowed_lateness: micros(settings.allowed_lateness),
                max_ahead: micros(settings.max_ahead),
                tick_after: settings.tick_after,
            })
        })
    }

    /// The continuous action that writes an object.
    pub fn continuous_writer(&self, id: &str) -> Option<&Action> {
        let mut writers = self.writers(id).iter().map(|&index| &self.actions[index]);
        writers.find(|action| action.settings.kind.continuous().is_some())
    }

    /// The ReplicateAction that writes a table or a set.
    pub fn replicator(&self, id: &str) -> Option<&Action> {
        let mut writers = self.writers(id).iter().map(|&index| &self.actions[index]);
        writers.find(|action| action.settings.kind.replicating().is_some())
    }

    /// How long the files of a Delta table's earlier versions are kept, if it or its zone says.
    pub fn retention(&self, object: &DataObject) -> Option<Duration> {
        let ObjectType::Delta(delta) = &object.settings.kind else { return None };
        let zones = &self.global.retention;
        delta.retention_period.map(|hours| Duration::from_secs(u64::from(hours) * 3_600)).or(match object.zone {
            Zone::Landing | Zone::Raw => None,
            Zone::Adjusted => zones.adjusted,
            Zone::Access => zones.access,
            Zone::Research => zones.research,
            Zone::Application => zones.application,
        })
    }

    /// The input that an execution mode looks at.
    pub fn main_input(&self, action: &Action) -> Option<&DataObject> {
        let custom = action.settings.kind.custom();
        let filtered = action.input_ids().iter().filter(|id| !action.ignores_filter(id));
        self.main_of(custom.and_then(|custom| custom.main_input_id.as_ref()), filtered)
            .or_else(|| self.data_object(action.input_ids().first()?))
    }

    pub fn main_output(&self, action: &Action) -> Option<&DataObject> {
        let custom = action.settings.kind.custom();
        self.main_of(custom.and_then(|custom| custom.main_output_id.as_ref()), action.output_ids().iter())
    }

    fn main_of<'a>(&self, stated: Option<&String>, ids: impl Iterator<Item = &'a String>) -> Option<&DataObject> {
        match stated {
            Some(id) => self.data_object(id),
            None => ids.filter_map(|id| self.data_object(id)).min_by_key(|o| std::cmp::Reverse(o.partitions().len())),
        }
    }

    /// Whether an overwrite with no partition values is to replace all of a partitioned object.
    pub fn may_wipe(&self, id: &str) -> bool {
        self.global.allow_overwrite_all_partitions_without_partition_values.iter().any(|listed| same_id(listed, id))
    }
}

impl DataObject {
    pub fn is_stream(&self) -> bool {
        matches!(self.settings.kind, ObjectType::Stream(_))
    }

    pub fn source(&self) -> Option<&StreamSource> {
        if let ObjectType::Stream(stream) = &self.settings.kind { stream.source.as_ref() } else { None }
    }

    pub fn postgres_source(&self) -> Option<&PostgresSource> {
        if let StreamSource::Postgres(source) = self.source()? { Some(source) } else { None }
    }

    /// Whether it is a stream of database changes.
    pub fn is_change_log(&self) -> bool {
        let ObjectType::Stream(stream) = &self.settings.kind else { return false };
        stream.format.is_some_and(Format::is_of_changes) || self.postgres_source().is_some()
    }

    pub fn view(&self) -> Option<&ViewSettings> {
        if let ObjectType::View(view) = &self.settings.kind { Some(view) } else { None }
    }

    pub fn is_table_set(&self) -> bool {
        matches!(self.settings.kind, ObjectType::TableSet(_))
    }

    pub fn topic(&self) -> Option<&Topic> {
        match &self.settings.kind {
            ObjectType::Mqtt(topic) => Some(topic),
            ObjectType::Kafka(kafka) => Some(&kafka.topic),
            _ => None,
        }
    }

    /// A web service or a topic, to which a continuous action sends rows.
    pub fn is_published_to(&self) -> bool {
        self.topic().is_some() || matches!(self.settings.kind, ObjectType::Web(_))
    }

    /// Whether no query can read it.
    pub fn has_no_rows(&self) -> bool {
        self.agent.is_some() || matches!(self.settings.kind, ObjectType::Web(_) | ObjectType::Mqtt(_))
    }

    /// Whether Limna keeps its rows itself.
    pub fn is_of_lake(&self) -> bool {
        self.is_stream() || self.is_table_set() || self.view().is_some() || self.table_name().is_some()
    }

    /// The agent that runs a stream's source.
    pub fn source_agent(&self) -> Option<&String> {
        if let ObjectType::Stream(stream) = &self.settings.kind { stream.agent_id.as_ref() } else { None }
    }

    pub fn decoding(&self) -> Option<Decoding> {
        let ObjectType::Stream(stream) = &self.settings.kind else { return None };
        if self.is_change_log() {
            return Some(Decoding::from(stream.reading.clone()).for_changes(stream.format.unwrap_or(Format::Arrow)));
        }
        let columns = stream.columns.iter().map(|(name, column)| ColumnSetting {
            name: name.clone(),
            from: column.from.clone(),
            column_type: column.r#type,
            widen: column.widen,
            making: (!column.of.is_empty()).then(|| Making {
                of: column.of.clone(),
                path: column.path.clone(),
                take: column.take,
            }),
            nulls: column.nulls.clone(),
        });
        Some(Decoding {
            format: stream.format,
            delimiter: stream.csv_options.as_ref().map(|options| options.delimiter),
            id_from_file_name: stream.id_from_file_name,
            columns: columns.collect(),
            ..stream.reading.clone().into()
        })
    }

    /// What storage knows a Delta table by: its folder under `data/tables`, or a path, which has a `/` in it.
    pub fn table_name(&self) -> Option<String> {
        let ObjectType::Delta(delta) = &self.settings.kind else { return None };
        if let Some(path) = &delta.path {
            return Some(format!("{}/", path.trim_start_matches("./").trim_end_matches('/')));
        }
        let table = &delta.writing.table;
        let name = sql_name(table.name.as_ref().unwrap_or(&self.id));
        Some(match table.db.as_deref().map(sql_name).filter(|db| db != "default") {
            Some(db) => format!("{db}.{name}"),
            None => name,
        })
    }

    pub fn replica_of(&self) -> Option<&ReplicaOf> {
        if let ObjectType::Delta(delta) = &self.settings.kind { delta.replica_of.as_ref() } else { None }
    }

    pub fn moving_point(&self) -> Option<MovingPoint> {
        self.settings.moving_point.as_ref().map(|roles| MovingPoint {
            id: column_name(&roles.id),
            time: column_name(&roles.time),
            lon: column_name(&roles.lon),
            lat: column_name(&roles.lat),
            alt: roles.alt.as_deref().map(column_name),
            valid: roles.valid.as_deref().map(str::to_owned),
            max_gap_seconds: roles.max_gap.map(|gap| gap.as_secs().max(1)),
        })
    }

    pub fn files(&self) -> Option<&Files> {
        self.settings.kind.files()
    }

    /// Of the objects that can be written by key, and in one transaction.
    pub fn table(&self) -> Option<&TableWriting> {
        match &self.settings.kind {
            ObjectType::Delta(delta) => Some(&delta.writing),
            ObjectType::Database(database) => Some(&database.writing),
            ObjectType::Added(added) => added.writing.as_ref(),
            _ => None,
        }
    }

    /// Whether it is a table that another system keeps. Its partitions are then no more than values.
    pub fn is_foreign_table(&self) -> bool {
        self.table().is_some() && self.table_name().is_none()
    }

    pub fn primary_key(&self) -> &[String] {
        self.table().map_or(&[], |writing| &writing.table.primary_key)
    }

    pub fn partitions(&self) -> Vec<String> {
        match &self.settings.kind {
            ObjectType::Delta(delta) => delta.partitions.clone(),
            ObjectType::Database(database) => database.virtual_partitions.clone(),
            ObjectType::Added(added) => added.partitions.clone(),
            ObjectType::Web(web) => web.partition_defs.iter().map(|definition| definition.name.clone()).collect(),
            _ => self.files().map(|files| files.partitions.clone()).unwrap_or_default(),
        }
    }

    pub fn save_mode(&self) -> SaveMode {
        let of_files = || self.files().map(|files| files.save_mode);
        self.table().map(|table| table.save_mode).or_else(of_files).unwrap_or(SaveMode::Append)
    }
}

impl Action {
    /// Without the recursive ones.
    pub fn input_ids(&self) -> &[String] {
        match &self.settings.kind {
            kind if let Some(custom) = kind.custom() => &custom.input_ids,
            ActionType::Continuous(continuous) => &continuous.input_ids,
            kind => kind.ends().map_or(&[], |ends| std::slice::from_ref(&ends.input_id)),
        }
    }

    pub fn output_ids(&self) -> &[String] {
        match &self.settings.kind {
            kind if let Some(custom) = kind.custom() => &custom.output_ids,
            ActionType::Continuous(continuous) => std::slice::from_ref(&continuous.output_id),
            kind => kind.ends().map_or(&[], |ends| std::slice::from_ref(&ends.output_id)),
        }
    }

    pub fn recursive_input_ids(&self) -> &[String] {
        if let ActionType::Custom(custom) = &self.settings.kind { &custom.recursive_input_ids } else { &[] }
    }

    pub fn ignores_filter(&self, input_id: &str) -> bool {
        let ActionType::Custom(custom) = &self.settings.kind else { return false };
        custom.input_ids_to_ignore_filter.iter().any(|id| same_id(id, input_id))
    }

    /// Historizing, deduplicating and replicating count as merges.
    pub fn save_mode(&self, output: &DataObject) -> SaveMode {
        match &self.settings.kind {
            ActionType::Historize(_) | ActionType::Deduplicate(_) | ActionType::Replicate(_) => SaveMode::Merge,
            ActionType::Continuous(_) => SaveMode::Append,
            ActionType::Copy(copy) => match &copy.save_mode_options {
                Some(SaveModeOptions::Generic(options)) => options.save_mode,
                Some(SaveModeOptions::Merge(_)) => SaveMode::Merge,
                None => output.save_mode(),
            },
            _ => output.save_mode(),
        }
    }

    pub fn merge_options(&self) -> Option<&MergeOptions> {
        let ActionType::Copy(copy) = &self.settings.kind else { return None };
        if let Some(SaveModeOptions::Merge(options)) = &copy.save_mode_options { Some(options) } else { None }
    }

    /// Whether it deletes or moves the files that it has read.
    pub fn consumes_input(&self) -> bool {
        matches!(self.settings.execution_mode, Some(ExecutionMode::Move(_)))
            || matches!(&self.settings.kind, ActionType::Copy(copy) if copy.delete_data_after_read)
    }

    /// Whether it takes only the rows that it has not had yet.
    pub fn is_incremental(&self) -> bool {
        self.consumes_input() || self.settings.execution_mode.as_ref().is_some_and(ExecutionMode::is_incremental)
    }
}
