use leptos::prelude::*;
use limna_model::wire::{Conflict, DraftFile};

/// Both sides of a conflict. `resolve` is given the draft with the side that was chosen.
pub fn conflict(
    Conflict { places, keeping_draft, keeping_saved }: Conflict,
    resolve: impl Fn(DraftFile) + Copy + Send + 'static,
) -> impl IntoView {
    let place = |(draft, saved): (String, String)| view! { <pre>{draft}</pre><pre>{saved}</pre> };
    view! {
        <section class="diff">
            <h3>{keeping_draft.name.clone()}<small>"Changed by you and by someone else. All other changes of both are kept."</small></h3>
            <div class="sides">
                <strong>"In your draft"</strong>
                <strong>"In the file now"</strong>
                {places.into_iter().map(place).collect_view()}
                <button class="button" type="button" on:click=move |_| resolve(keeping_draft.clone())>"Keep mine"</button>
                <button class="button" type="button" on:click=move |_| resolve(keeping_saved.clone())>"Keep theirs"</button>
            </div>
        </section>
    }
}
