//! What a layer's colours and sizes stand for.

use leptos::prelude::*;

use crate::format;
use crate::map::colors::{CATEGORY_COLORS, Legend, Scale};
use crate::map::layer::{Layer, Shown};

pub fn swatch(place: Option<usize>) -> impl IntoView {
    let color = place.map_or_else(|| "other".to_owned(), |place| (place % CATEGORY_COLORS + 1).to_string());
    view! { <span class="swatch" style:background=format!("var(--data-{color})") /> }
}

fn ramp(low: String, title: String, high: String) -> AnyView {
    view! { <div class="ramp" role="group" aria-label="Legend"><div /><span>{low}</span><span class="name">{title}</span><span>{high}</span></div> }.into_any()
}

fn colors(Legend { scale, color_title, has_other, .. }: Legend, is_heat: bool) -> AnyView {
    let number = |value: f32| format::number(value.into());
    match scale {
        Scale::ByObject | Scale::Ink | Scale::Plain(_) => ().into_any(),
        _ if is_heat => ramp("sparse".to_owned(), String::new(), "dense".to_owned()),
        Scale::Counts(most) => ramp("1".to_owned(), format!("{color_title}, log scale"), format::figure(most.into())),
        Scale::Range([low, high]) if low == high => {
            view! { <p class="hint">{format!("Nearly every {color_title} is {}.", number(low))}</p> }.into_any()
        }
        Scale::Range([low, high]) => ramp(format!("≤ {}", number(low)), color_title, format!("≥ {}", number(high))),
        Scale::Categories(names) => {
            let rest = if names.len() == CATEGORY_COLORS { "other" } else { "none" };
            let entries = names
                .into_iter()
                .enumerate()
                .map(|(place, name)| (Some(place), name))
                .chain(has_other.then(|| (None, rest.to_owned())));
            let entry = |(place, name): (Option<usize>, String)| view! { <li title=name.clone()>{swatch(place)}<span class="name">{name.clone()}</span></li> };
            view! { <ul class="legend" aria-label="Legend">{entries.map(entry).collect_view()}</ul> }.into_any()
        }
    }
}

#[component]
pub fn Legends(layer: Layer) -> impl IntoView {
    let legend = Memo::new(move |_| {
        (layer.legend.get(), matches!(layer.shown.get(), Some(Shown::Rows(.., limna_research::Kind::Heat))))
    });
    move || {
        let (legend, is_heat) = legend.get();
        let sizes = legend.sizes.clone().filter(|(_, [low, high])| low < high).map(|(title, [low, high])| {
            view! {
                <div class="sizes" role="group" aria-label="Sizes">
                    <span><i />{format::number(low.into())}</span>
                    <span class="name">{title}</span>
                    <span>{format::number(high.into())}<i class="largest" /></span>
                </div>
            }
        });
        view! { {colors(legend, is_heat)}{sizes} }
    }
}
