//! What colour a fix has. The colours themselves are the theme's.

use std::collections::HashMap;

use arrow_array::Array;
use leptos::prelude::{document, window};

use crate::rows;

/// The number of `--data-N` colours, which people with any common colour blindness can tell apart.
pub const CATEGORY_COLORS: usize = 8;
const RAMP_COLORS: usize = 5;

pub type Rgb = [f32; 3];

#[derive(Clone, Copy, Default)]
pub struct Palette {
    categories: [Rgb; CATEGORY_COLORS],
    ramp: [Rgb; RAMP_COLORS],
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

    pub fn color(&self, scale: &Scale, track: usize, value: f32) -> Rgb {
        match scale {
            Scale::ByObject => self.categories[track % CATEGORY_COLORS],
            _ if value.is_nan() => self.other,
            Scale::Categories(_) => self.categories.get(value as usize).copied().unwrap_or(self.other),
            Scale::Range(low, high) => {
                let along =
                    ((value - low) / (high - low).max(f32::MIN_POSITIVE)).clamp(0.0, 1.0) * (RAMP_COLORS - 1) as f32;
                let step = (along as usize).min(RAMP_COLORS - 2);
                let (from, to) = (self.ramp[step], self.ramp[step + 1]);
                [0, 1, 2].map(|channel| from[channel] + (along - step as f32) * (to[channel] - from[channel]))
            }
        }
    }
}

/// What a fix's value means.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Scale {
    #[default]
    ByObject,
    /// The value is a place in this list. Any other is grey.
    Categories(Vec<String>),
    Range(f32, f32),
}

impl Scale {
    /// The value of each row of the column that is coloured by. A new category gets a colour while there are some.
    pub fn values(&mut self, column: &dyn Array) -> Vec<f32> {
        use arrow_array::cast::AsArray;
        match self {
            Self::ByObject => vec![f32::NAN; column.len()],
            Self::Range(..) => match column.as_primitive_opt::<arrow_array::types::Float64Type>() {
                Some(numbers) => numbers.iter().map(|number| number.map_or(f32::NAN, |number| number as f32)).collect(),
                None => vec![f32::NAN; column.len()],
            },
            Self::Categories(names) => {
                let mut places: HashMap<String, usize> = names.iter().cloned().zip(0..).collect();
                let mut place = |name: String| {
                    if names.len() < CATEGORY_COLORS && !places.contains_key(&name) {
                        places.insert(name.clone(), names.len());
                        names.push(name.clone());
                    }
                    places.get(&name).map(|&place| place as f32)
                };
                (0..column.len()).map(|row| rows::text(column, row).and_then(&mut place).unwrap_or(f32::NAN)).collect()
            }
        }
    }
}
