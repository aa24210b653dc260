use leptos::prelude::*;
use limna_model::units::counted;
use limna_model::wire::FileChange;

const SHOWN_DIFF_LINES: usize = 2_000;

pub fn diff(change: &FileChange) -> impl IntoView + use<> {
    let line = |line: &str| {
        let class = match line.chars().next() {
            Some('+') => "added",
            Some('-') => "removed",
            Some('@' | '\\') => "hunk",
            _ => "",
        };
        view! { <span class=class>{line.to_owned()}"\n"</span> }
    };
    let count = |sign: char| change.patch.lines().filter(|line| line.starts_with(sign)).count();
    let more = change.patch.lines().count().saturating_sub(SHOWN_DIFF_LINES) as u64;
    view! {
        <section class="diff">
            <h3>{change.file.clone()}<small>{format!("+{} −{}", count('+'), count('-'))}</small></h3>
            <pre>{change.patch.lines().take(SHOWN_DIFF_LINES).map(line).collect_view()}</pre>
            {(more > 0).then(|| view! { <p class="hint">{format!("And {} more.", counted(more, "line"))}</p> })}
        </section>
    }
}
