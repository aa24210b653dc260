//! What colour and size a value has. The colours themselves are the theme's.

use std::collections::HashMap;

use leptos::prelude::{document, window};

/// The number of `--data-N` colours, which people with any common colour blindness can tell apart.
pub const CATEGORY_COLORS: usize = 8;
const RAMP_COLORS: usize = 5;

pub type Rgb = [f32; 3];

#[derive(Clone, Copy, Default)]
pub struct Palette {
    categories: [Rgb; CATEGORY_COLORS],
    pub ramp: [Rgb; RAMP_COLORS],
    other: Rgb,
    pub halo: Rgb,
    pub ink: Rgb,
}

impl Palette {
    pub fn of_theme() -> Self {
        let style = document().document_element().and_then(|root| window().get_computed_style(&root).ok()?);
        let color = |name: &str| {
            let text = style.as_ref().and_then(|style| style.get_property_value(name).ok()).unwrap_or_default();
            let [_, red, green, blue] =
                u32::from_str_radix(text.trim().trim_start_matches('#'), 16).unwrap_or_default().to_be_bytes();
            [red, green, blue].map(|channel| f32::from(channel) / 255.0)
        };
        Self {
            categories: std::array::from_fn(|index| color(&format!("--data-{}", index + 1))),
            ramp: std::array::from_fn(|index| color(&format!("--ramp-{}", index + 1))),
            other: color("--data-other"),
            halo: color("--map-halo"),
            ink: color("--text"),
        }
    }

    pub fn color(&self, scale: &Scale, tint: usize, value: f32) -> Rgb {
        let along = match scale {
            Scale::ByObject => return self.categories[tint % CATEGORY_COLORS],
            Scale::Ink => return self.ink,
            Scale::Plain(own) => return self.categories[own % CATEGORY_COLORS],
            _ if value.is_nan() => return self.other,
            Scale::Categories(_) => return self.categories.get(value as usize).copied().unwrap_or(self.other),
            Scale::Range(range) => share(value, *range),
            Scale::Counts(most) => share(value.ln(), [0.0, most.ln()]),
        } * (RAMP_COLORS - 1) as f32;
        let step = (along as usize).min(RAMP_COLORS - 2);
        let (from, to) = (self.ramp[step], self.ramp[step + 1]);
        [0, 1, 2].map(|channel| from[channel] + (along - step as f32) * (to[channel] - from[channel]))
    }
}

pub fn css(color: Rgb) -> String {
    let [red, green, blue] = color.map(|channel| (channel * 255.0).round() as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn share(value: f32, [low, high]: [f32; 2]) -> f32 {
    ((value - low) / (high - low).max(f32::MIN_POSITIVE)).clamp(0.0, 1.0)
}

/// What a value means.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Scale {
    #[default]
    ByObject,
    /// That of text.
    Ink,
    /// One of the categories' colours for all.
    Plain(usize),
    /// The value is a place in this list. Any other is grey.
    Categories(Vec<String>),
    Range([f32; 2]),
    /// From 1 to so many, by their logarithm.
    Counts(f32),
}

impl Scale {
    /// The commonest get the colours.
    pub fn of_texts(texts: impl Iterator<Item = String>) -> Self {
        let mut counts = HashMap::<String, usize>::new();
        texts.for_each(|text| *counts.entry(text).or_default() += 1);
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        let mut names: Vec<String> = counts.into_iter().take(CATEGORY_COLORS).map(|(text, _)| text).collect();
        // So that a value keeps its colour while the counts change.
        names.sort();
        Self::Categories(names)
    }

    pub fn value(&self, text: Option<&str>) -> f32 {
        let value = match self {
            Self::Categories(names) => names.iter().position(|name| Some(name.as_str()) == text).map(|at| at as f32),
            _ => text.and_then(|text| text.parse().ok()),
        };
        value.unwrap_or(f32::NAN)
    }
}

/// From the 1st to the 99th percentile, so that a few extreme numbers do not squeeze all others into one.
pub fn range_of(numbers: impl Iterator<Item = f64>) -> [f32; 2] {
    let mut numbers: Vec<f64> = numbers.collect();
    numbers.sort_by(f64::total_cmp);
    let (skipped, last) = (numbers.len() / 100, numbers.len().saturating_sub(1));
    [skipped, last - skipped].map(|at| numbers.get(at).map_or(0.0, |&number| number as f32))
}

/// What a layer's colours and sizes stand for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Legend {
    pub color_title: String,
    pub scale: Scale,
    /// Some value has none of the scale's colours.
    pub has_other: bool,
    /// With its title.
    pub sizes: Option<(String, [f32; 2])>,
}

impl Legend {
    /// How many times the usual size a value has. Areas grow with it.
    pub fn size(&self, value: f32) -> f32 {
        match self.sizes {
            None => 1.0,
            Some(_) if value.is_nan() => 0.6,
            Some((_, range)) => 0.6 + 1.8 * share(value, range).sqrt(),
        }
    }
}
