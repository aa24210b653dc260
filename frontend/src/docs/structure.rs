//! The structure that a table's documents have together.

use leptos::prelude::*;
use limna_model::units::count;
use limna_model::wire::PathProfile;

use super::facts::Profiled;
use crate::format::percent;

fn row(own: PathProfile) -> impl IntoView {
    let share = own.values as f64 / own.chances.max(1) as f64;
    let one = |name: &str, values: u64| {
        if values == own.values {
            name.to_owned()
        } else {
            format!("{name} {}", percent(values as f64 / own.values as f64))
        }
    };
    let types: Vec<String> = own.types.iter().map(|kind| one(&kind.name, kind.values)).collect();
    let is_item = own.path.ends_with("[]");
    let (outer, last) = own.path.split_at(own.path.rfind('.').map_or(0, |dot| dot + 1));
    view! {
        <tr>
            <th scope="row"><code><span class="muted">{outer.to_owned()}</span>{last.to_owned()}</code></th>
            <td>{types.join(", ")}</td>
            <td class="number">{count(own.values)}</td>
            <td class="number">{(!is_item).then(|| view! { {percent(share)}<span class="share" aria-hidden="true"><span style:width=format!("{:.0}%", share * 100.0) /></span> })}</td>
        </tr>
    }
}

#[component]
pub(super) fn Structure(profile: Profiled) -> impl IntoView {
    let paths = Memo::new(move |_| {
        profile.with(|own| {
            own.iter()
                .flatten()
                .flat_map(|own| &own.columns)
                .flat_map(|column| column.paths.clone())
                .collect::<Vec<_>>()
        })
    });
    view! {
        <Show when=move || !paths.with(Vec::is_empty)>
            <div class="heading"><h3>"Structure"</h3><small>"Of all documents together. [] stands for each item of a list."</small></div>
            <table class="sheet structure" aria-label="Structure">
                <thead><tr><th>"Path"</th><th>"Types"</th><th class="number">"Occurs"</th><th class="number">"Of its parents"</th></tr></thead>
                <tbody>{move || paths.get().into_iter().map(row).collect_view()}</tbody>
            </table>
        </Show>
    }
}
