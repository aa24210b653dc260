//! What analysts want promoted, as diffs for an engineer to approve.

use leptos::prelude::*;
use limna_model::wire::{Entry, Proposal, Role, RunState, Verdict};

use crate::route::{Route, View};
use crate::tasks::{sleep, spawn_owned};
use crate::widgets::{
    Attempt, Edge, Empty, Fresh, Icon, List, Loading, Notice, Panel, StateMark, TextField, Tone, diff, zone_badge,
};
use crate::workbench::Workbench;
use crate::{api, format};

const POLL_MILLIS: i32 = 3_000;

/// None until the server has answered. The rail counts the open ones.
#[derive(Clone, Copy)]
pub struct Proposals(RwSignal<Option<Vec<Proposal>>>);

impl Proposals {
    pub fn provide(workbench: Workbench) -> Self {
        let proposals = Self(RwSignal::new(None));
        provide_context(proposals);
        Effect::new(move || {
            if workbench.is_hosted() && workbench.has(Role::Analyst) {
                spawn_owned(async move {
                    loop {
                        proposals.refresh().await;
                        sleep(POLL_MILLIS).await;
                    }
                });
            }
        });
        proposals
    }

    async fn refresh(self) {
        let answer = api::access::proposals().await.ok();
        if answer.is_some() && self.0.with_untracked(|known| *known != answer) {
            self.0.set(answer);
        }
    }

    pub fn open_count(self) -> usize {
        self.0.with(|all| all.iter().flatten().filter(|own| own.verdict.is_none()).count())
    }

    fn find(self, id: i64) -> Option<Proposal> {
        self.0.with(|all| all.iter().flatten().find(|own| own.id == id).cloned())
    }
}

#[component]
pub fn ProposalsView() -> impl IntoView {
    let (workbench, proposals) = (Workbench::get(), expect_context::<Proposals>());
    spawn_owned(proposals.refresh());
    let ids = Memo::new(move |_| proposals.0.with(|all| all.iter().flatten().map(|own| own.id).collect::<Vec<_>>()));
    // Without one in the address, the first at the time stays, so that none is approved in another's place.
    let shown = Memo::new(move |last: Option<&Option<i64>>| {
        let named = workbench.route.get().object().and_then(|id| id.parse().ok());
        named
            .or(last.copied().flatten())
            .filter(|id| ids.with(|ids| ids.contains(id)))
            .or(ids.with(|ids| ids.first().copied()))
    });
    let row = move |id: i64| {
        let mark = move || {
            match proposals.find(id)?.verdict {
            None => Some(view! { <span class="state-mark" data-state="warning" role="img" aria-label="open" title="open"><Icon name="clock" /></span> }.into_any()),
            Some(own) => Some(view! { <StateMark state=if own.approves { RunState::Succeeded } else { RunState::Cancelled } /> }.into_any()),
        }
        };
        untrack(|| proposals.find(id)).map(|own| view! {
            <a class="row" href=Route::to(View::Proposals).at(&id.to_string()).href() aria-current=move || (shown.get() == Some(id)).then_some("page")>
                {mark}
                <span class="name">{own.promotion.name}</span>
                <small>{own.author}</small>
            </a>
        })
    };
    let is_loaded = Memo::new(move |_| proposals.0.with(Option::is_some));
    let page = move || {
        match shown.get() {
        Some(id) => view! { <Fresh><ProposalPage id=id /></Fresh> }.into_any(),
        None if !is_loaded.get() => view! { <Loading text="Loading" /> }.into_any(),
        None => view! {
            <Empty icon="git-pull-request" title="No proposals yet" text="When an analyst promotes a query to a pipeline outside research, it waits here for an engineer.">
                <a class="button" href=Route::to(View::Sql).href()>"Write a query"</a>
            </Empty>
        }
        .into_any(),
    }
    };
    view! {
        <Panel label="Proposals" edge=Edge::Left usual_px=248.0><List label="Proposals" items=ids row=row /></Panel>
        <div class="work">{page}</div>
    }
}

#[component]
fn ProposalPage(id: i64) -> impl IntoView {
    let (workbench, proposals) = (Workbench::get(), expect_context::<Proposals>());
    let Proposal { author, made_at, promotion, changes, .. } = untrack(|| proposals.find(id))?;
    let (note, attempt) = (RwSignal::new(String::new()), Attempt::default());
    let decide = move |approves: bool| {
        let request = api::access::decide(id, Verdict { approves, note: note.get_untracked() });
        attempt.start(request, move |()| leptos::task::spawn_local(proposals.refresh()));
    };
    let in_flow = Route::to(View::Flow).at(&Entry::object(&promotion.name).to_string()).href();
    let outcome = Memo::new(move |_| proposals.find(id).and_then(|own| own.verdict.zip(own.decided_by)));
    let standing = move || match outcome.get() {
        Some((Verdict { approves, note }, by)) => {
            let link = approves.then(|| view! { <a class="in-text" href=in_flow.clone()>"Show it in the flow"</a> });
            view! {
                <Notice tone=if approves { Tone::Success } else { Tone::Warning }>
                    {format!("{} by {by}. {note} ", if approves { "Approved" } else { "Declined" })}{link}
                </Notice>
            }
            .into_any()
        }
        None if workbench.may_change(Role::Engineer) => view! {
            <div class="in-a-row">
                <TextField label="A note for its author" value=note />
                <button class="button" type="button" on:click=move |_| decide(false)>"Decline"</button>
                <button class="button primary" type="button" on:click=move |_| decide(true)>"Approve"</button>
            </div>
        }
        .into_any(),
        None => view! { <Notice tone=Tone::Info>"It is waiting for an engineer."</Notice> }.into_any(),
    };
    let query = Route::to(View::Sql).with("q", Some(promotion.sql)).href();
    Some(view! {
        <div class="page narrow" tabindex="0" role="region" aria-label="Proposal">
            <div class="heading">
                <div>
                    <div class="actions"><h2 class="name">{promotion.name}</h2>{zone_badge(promotion.zone)}</div>
                    <p>{format!("Proposed by {author}, {}. Once it is approved, it runs as any pipeline does, and no longer with their rights.", format::ago(made_at))}</p>
                </div>
                <a class="button" href=query><Icon name="terminal" />"Open its query"</a>
            </div>
            {standing}
            {attempt.refusal()}
            {changes.iter().map(diff).collect_view()}
        </div>
    })
}
