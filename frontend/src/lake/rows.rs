//! A data object's rows. The server sorts, filters and pages them, and the address says how.

use std::sync::Arc;

use leptos::html;
use leptos::prelude::*;
use limna_model::names::quote_text;
use limna_model::names::sql_identifier;
use limna_model::units::{count, counted};
use limna_model::wire::{ExportFormat, ObjectKind, ObjectSummary, RowFilter, RowsRequest};

use super::versions::version_route;
use crate::api;
use crate::keeping::EXPORTS;
use crate::route::{Route, View};
use crate::rows::Rows;
use crate::tasks::{fetched, follow};
use crate::widgets::{
    Command, Dialog, Empty, FilterForm, Grid, Headings, Icon, IconButton, Loading, Menu, Offer, SHOWN_ROWS, Spread,
    failure, filter_words, open_while,
};
use crate::workbench::{Workbench, sql_table};

#[derive(Clone, Default, PartialEq)]
struct Choice {
    version: Option<i64>,
    /// A column, and whether it descends.
    sort: Option<(String, bool)>,
    filters: Vec<RowFilter>,
    /// From 0.
    page: usize,
}

impl Choice {
    fn of(route: &Route) -> Self {
        Self {
            version: route.parameter("version").and_then(|text| text.parse().ok()),
            sort: route.parameter("sort").map(|column| (column, route.parameter("descending").is_some())),
            filters: route.parameter("filters").and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default(),
            page: route
                .parameter("page")
                .and_then(|text| text.parse::<u16>().ok())
                .map_or(0, |page| usize::from(page).saturating_sub(1)),
        }
    }

    fn request(&self) -> RowsRequest {
        let (sort, descending) = self.sort.clone().unzip();
        let filters = serde_json::to_string(&self.filters).ok().filter(|_| !self.filters.is_empty());
        RowsRequest {
            version: self.version,
            sort,
            descending: descending.unwrap_or(false),
            filters,
            ..RowsRequest::default()
        }
    }

    fn route(&self, id: &str) -> Route {
        let RowsRequest { version, sort, descending, filters, .. } = self.request();
        let route = version_route(id, "rows", version)
            .with("sort", sort)
            .with("descending", descending.then(|| "1".to_owned()));
        route.with("filters", filters).with("page", (self.page > 0).then(|| (self.page + 1).to_string()))
    }

    /// From `FROM` on, without the order.
    fn sql(&self, object: &ObjectSummary, rows: &Rows, version: Option<i64>) -> String {
        let conditions: Vec<String> =
            self.filters.iter().filter_map(|own| own.sql(&type_of(object, rows, &own.column)).ok()).collect();
        let table = version
            .map_or_else(|| sql_table(object), |version| format!("as_of({}, {version})", quote_text(&object.id)));
        format!("FROM {table}{}{}", if conditions.is_empty() { "" } else { "\nWHERE " }, conditions.join("\n  AND "))
    }
}

/// The table's own name for a type is finer than that of a result.
fn type_of(object: &ObjectSummary, rows: &Rows, column: &str) -> String {
    let own = object
        .columns
        .iter()
        .map(|own| (&own.name, &own.type_name))
        .chain(rows.columns.iter().map(|own| (&own.name, &own.type_name)));
    own.into_iter().find(|(name, _)| *name == column).map(|(_, type_name)| type_name.clone()).unwrap_or_default()
}

fn nothing(object: &ObjectSummary) -> AnyView {
    let (title, text) = match (object.kind, object.made_from.is_empty()) {
        (ObjectKind::WebService, _) => {
            ("No rows here", "A web service gives files. Look at the data object that an action downloads them to.")
        }
        (ObjectKind::Topic, _) => ("No rows here", "Rows are published to this topic, and the broker keeps them."),
        (ObjectKind::OnAgent, _) => {
            ("No rows here", "It lies with an agent. Look at the output of the action that reads it.")
        }
        (ObjectKind::View, _) => ("No rows", "Its table has none that its rules show you."),
        _ if object.replicated_by.is_some() => {
            ("No rows", "It mirrors its source. The Replicas view tells how that is going.")
        }
        (ObjectKind::Table, true) => ("No rows yet", "Import a file under this name, or push to it."),
        (_, true) => ("No rows", "Its source has none at present."),
        (_, false) => ("No rows yet", "An action writes it. Start that in the flow, or with limna run."),
    };
    view! { <Empty icon="table-2" title=title text=text /> }.into_any()
}

#[component]
pub(super) fn RowsTab(object: Memo<ObjectSummary>) -> impl IntoView {
    let (workbench, first) = (Workbench::get(), object.get_untracked());
    if !first.kind.has_rows() {
        return nothing(&first);
    }
    let (is_table, is_fed, id) = (first.kind.is_table_or_view(), first.input.is_some(), StoredValue::new(first.id));
    let choice = Memo::new(move |_| workbench.route.with(Choice::of));
    let change = move |act: &dyn Fn(&mut Choice)| {
        let mut next = Choice { page: 0, ..choice.get_untracked() };
        act(&mut next);
        next.route(&id.get_value()).go();
    };
    // Pages fit together only if they are of one version, so rows stay put while more arrive.
    let (pinned, refresh, is_loading) = (StoredValue::new(None::<i64>), Trigger::new(), RwSignal::new(true));
    let stamp = move || object.with(|own| (own.rows, own.updated_at.filter(|_| !is_fed)));
    let (has_any, when_asked) =
        (Memo::new(move |_| object.with(ObjectSummary::may_have_rows)), RwSignal::new(untrack(stamp)));
    Effect::new(move || {
        refresh.track();
        follow(has_any);
        pinned.set_value(None);
        when_asked.set(untrack(stamp));
    });
    let answer = fetched(move || {
        when_asked.track();
        let (choice, id) = (choice.get(), id.get_value());
        let own = choice.request();
        let (version, descending) =
            (own.version.or(pinned.get_value()), own.descending || (is_fed && own.sort.is_none()));
        let request = RowsRequest { version, descending, offset: (choice.page * SHOWN_ROWS) as u64, ..own };
        is_loading.set(true);
        Some(async move {
            let answer = api::objects::rows(&id, request, SHOWN_ROWS).await;
            if let (Ok((_, version)), None) = (&answer, choice.version) {
                pinned.set_value(*version);
            }
            is_loading.set(false);
            answer.map(|(rows, version)| (choice, rows, version))
        })
    });
    let shown = move || answer.get()?.ok();
    // What is outside the lake is not counted.
    let counting = Memo::new(move |_| {
        shown().filter(|_| is_table).map(|(choice, rows, version)| choice.sql(&object.get_untracked(), &rows, version))
    });
    let counts = fetched(move || {
        let from = counting.get()?;
        Some(async move {
            (api::sql(format!("SELECT count(*) AS n {from}"), 1).await.ok().and_then(|rows| rows.integer(0, "n")), from)
        })
    });
    let is_profiled = Memo::new(move |_| is_table && has_any.get() && shown().is_some());
    let profile = fetched(move || {
        refresh.track();
        is_profiled.get().then(|| api::objects::profile(id.get_value()))
    });
    let values = move |name: &str| {
        profile.with(|all| {
            let all = all.as_ref()?.as_ref().ok().filter(|_| choice.with(|own| own.version.is_none()))?;
            Some((all.rows, all.columns.iter().find(|own| own.name == name)?.clone()))
        })
    };

    let filtered = RwSignal::new(None::<(String, String)>);
    let add = Callback::new(move |more: Vec<RowFilter>| {
        filtered.set(None);
        change(&|next| {
            next.filters.retain(|own| {
                !more.iter().any(|new| {
                    (&new.column, new.test) == (&own.column, own.test) && new.test != limna_model::wire::Test::IsNot
                })
            });
            next.filters.extend(more.iter().cloned());
        });
    });
    let heading = move |rows: &Rows, column: usize, plain: AnyView| {
        let name = StoredValue::new(rows.columns[column].name.clone());
        let type_name = object.with_untracked(|object| type_of(object, rows, &name.get_value()));
        let descends =
            move || choice.get().sort.filter(|(own, _)| *own == name.get_value()).map(|(_, descends)| descends);
        let sort = move |_| {
            change(&|next| {
                next.sort = descends()
                    .map_or(Some(false), |descends| (!descends).then_some(true))
                    .map(|descends| (name.get_value(), descends))
            })
        };
        let order = move || descends().map(|descends| if descends { "now descending" } else { "now ascending" });
        view! {
            <div class="column-controls">
                <button class="sorter" type="button" on:click=sort>
                    <span class="unseen">"Sort by"</span>
                    <div>{plain}</div>
                    <span class="unseen">{order}</span>
                    {move || descends().map(|descends| view! { <Icon name=if descends { "arrow-down" } else { "arrow-up" } /> })}
                </button>
                <button class="icon-button" type="button" title="Filter" aria-label=format!("Filter by {}", name.get_value()) on:click=move |_| filtered.set(Some((name.get_value(), type_name.clone())))>
                    <Icon name="funnel" />
                </button>
            </div>
            {move || values(&name.get_value()).map(|(rows, column)| view! { <Spread column=column rows=rows on_pick=add /> })}
        }
        .into_any()
    };
    let scroll_left = StoredValue::new(0.0);
    let content = move || match answer.get() {
        None => view! { <Loading text="Loading" /> }.into_any(),
        Some(Err(_)) if is_table && object.with_untracked(|own| own.columns.is_empty()) => {
            object.with_untracked(nothing)
        }
        Some(Err(problem)) => view! { <div class="page">{failure(problem.detail)}</div> }.into_any(),
        Some(Ok((choice, rows, _))) if rows.len == 0 && choice == Choice::default() => object.with_untracked(nothing),
        Some(Ok((choice, rows, _))) => {
            let own = Arc::clone(&rows);
            let headings = Headings {
                content: Arc::new(move |column, plain| heading(&own, column, plain)),
                rows_before: choice.page * SHOWN_ROWS,
                scroll_left,
            };
            view! { <Grid label="Rows" rows=rows headings=headings /> }.into_any()
        }
    };

    let chip = move |text: String, remove: Box<dyn Fn(&mut Choice) + Send + Sync>| {
        view! {
            <button class="button chip" type="button" title="Remove" aria-label=format!("Remove: {text}") on:click=move |_| change(&*remove)>
                <span class="name">{text.clone()}</span>
                <Icon name="x" />
            </button>
        }
    };
    let chips = move || {
        let Choice { version, filters, .. } = choice.get();
        let version =
            version.map(|version| chip(format!("As of version {version}"), Box::new(|next| next.version = None)));
        let filters = filters
            .into_iter()
            .map(|own| chip(filter_words(&own), Box::new(move |next| next.filters.retain(|other| *other != own))));
        version.into_iter().chain(filters).collect_view()
    };
    let extent = move || {
        let (choice, rows, _) = shown()?;
        let (before, total) = (
            (choice.page * SHOWN_ROWS) as u64,
            counts.get().filter(|(_, from)| Some(from) == counting.get().as_ref()).and_then(|(total, _)| total),
        );
        let range = format!("{} to {}", count(before + 1), count(before + rows.len as u64));
        Some(match total {
            _ if before == 0 && !rows.is_cut => counted(rows.len as u64, "row"),
            Some(total) => format!("{range} of {}", counted(total.unsigned_abs(), "row")),
            None => format!("Rows {range}"),
        })
    };
    let pager = move || {
        let (page, has_more) = shown()
            .map(|(choice, rows, _)| (choice.page, rows.is_cut))
            .filter(|&(page, has_more)| page > 0 || has_more)?;
        Some(view! {
            <IconButton icon="chevron-left" label="Previous page" attr:disabled=page == 0 on:click=move |_| change(&|next| next.page = page - 1) />
            <IconButton icon="chevron-right" label="Next page" attr:disabled=!has_more on:click=move |_| change(&|next| next.page = page + 1) />
        })
    };
    let in_editor = move || {
        let (choice, rows, _) = shown()?;
        let order = choice.sort.as_ref().map(|(column, descends)| {
            format!("\nORDER BY {}{}", sql_identifier(column), if *descends { " DESC NULLS LAST" } else { "" })
        });
        let sql = format!(
            "SELECT *\n{}{}",
            choice.sql(&object.get_untracked(), &rows, choice.version),
            order.unwrap_or_default()
        );
        Some(view! { <a href=Route::to(View::Sql).with("q", Some(sql)).href()>"Open in SQL"</a> })
    };
    let is_stale = move || {
        !is_loading.get()
            && (shown().is_none() || (stamp() != when_asked.get() && choice.with(|own| own.version.is_none())))
    };

    let (offer, refusal, link) = (RwSignal::new(None), RwSignal::new(None::<String>), NodeRef::<html::A>::new());
    let export = move |format: ExportFormat| {
        let (id, request) = (id.get_value(), RowsRequest { format, ..choice.get_untracked().request() });
        leptos::task::spawn_local(async move {
            let outcome = api::objects::try_export(&id, &request).await;
            if let Some(link) = link.try_get_untracked().flatten().filter(|_| outcome.is_ok()) {
                link.set_href(&api::objects::rows_url(&id, &request));
                link.click();
            }
            refusal.try_set(outcome.err().map(|problem| problem.detail));
        });
    };
    let offer_exports = move |event| {
        let commands = EXPORTS.map(|(format, label)| Command::new("download", label, move || export(format))).into();
        offer.set(Offer::below(
            &event,
            if choice.with(|own| own.filters.is_empty()) { "All rows" } else { "All rows that pass the filters" },
            commands,
        ));
    };
    let is_filtering = open_while(move || filtered.with(Option::is_some), move || filtered.set(None));
    view! {
        <div class="toolbar rows-bar" hidden=move || choice.with(|own| own.version.is_none() && own.filters.is_empty())>{chips}</div>
        <div class="rows-progress"><Show when=move || is_loading.get() && answer.with(Option::is_some)><progress aria-label="Loading" /></Show></div>
        {content}
        {move || refusal.get().map(|detail| view! { <div class="editing-notes">{failure(detail)}</div> })}
        <div class="foot">
            <span>{extent}</span>
            {pager}
            <Show when=is_stale>
                <button class="link" type="button" on:click=move |_| refresh.notify()>"Refresh"</button>
            </Show>
            <span class="spacer" />
            {in_editor}
            <button class="link" type="button" hidden=move || shown().is_none() on:click=offer_exports>"Export…"</button>
            <a node_ref=link download="" hidden />
        </div>
        <Menu offer=offer />
        <Dialog label="Filter" is_open=is_filtering>
            {move || filtered.get().map(|(column, type_name)| view! { <FilterForm values=untrack(|| values(&column)) column=column type_name=type_name add=add /> })}
        </Dialog>
    }
    .into_any()
}
