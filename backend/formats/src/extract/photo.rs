//! Where and when a photo was taken, by its EXIF, and a small picture of it.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use exif::{Exif, In, Tag, Value};
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageReader};
use limna_extensions::{Blob, Extractor};
use serde_json::json;

use crate::angle::rounded;
use crate::time::is_iso;

const WITH_THUMBNAILS: [&str; 3] = ["image/jpeg", "image/png", "image/webp"];
const THUMBNAIL_PIXELS: u32 = 160;
const THUMBNAIL_QUALITY: u8 = 70;

pub(super) struct Photo;

impl Extractor for Photo {
    fn takes(&self, _: &str, media_type: &str) -> bool {
        WITH_THUMBNAILS.contains(&media_type) || ["image/heif", "image/avif", "image/tiff"].contains(&media_type)
    }

    fn extract(&self, blob: &Blob<'_>) -> limna_extensions::Result<String> {
        // A TIFF is read whole for its EXIF, and a large one is a raster and no photo.
        let file = File::open(blob.path)?;
        let is_small = blob.media_type != "image/tiff" || file.metadata()?.len() <= crate::MAX_RECORD_BYTES as u64;
        let read = |file| exif::Reader::new().continue_on_error(true).read_from_container(&mut BufReader::new(file));
        let tags = Tags(
            is_small
                .then_some(file)
                .and_then(|file| read(file).or_else(|error| error.distill_partial_result(drop)).ok()),
        );
        let picture = picture(blob.path).map(|mut own| {
            let size = (own.width(), own.height());
            own = if size.0.max(size.1) > THUMBNAIL_PIXELS {
                own.thumbnail(THUMBNAIL_PIXELS, THUMBNAIL_PIXELS)
            } else {
                own
            };
            own.apply_orientation(
                tags.whole(Tag::Orientation)
                    .and_then(|own| Orientation::from_exif(own as u8))
                    .unwrap_or(Orientation::NoTransforms),
            );
            (own, size)
        });
        if picture.is_none() && tags.0.is_none() && WITH_THUMBNAILS.contains(&blob.media_type) {
            return Err("the picture is damaged or too large, and has no EXIF".into());
        }
        let position = tags.position();
        let is_below_sea = tags.whole(Tag::GPSAltitudeRef) == Some(1);
        let camera = [tags.text(Tag::Make), tags.text(Tag::Model)]
            .into_iter()
            .flatten()
            .reduce(|make, model| if model.starts_with(&make) { model } else { format!("{make} {model}") });
        let document = json!({
            "time": tags.time(),
            "lon": position.map(|own| own[0]),
            "lat": position.map(|own| own[1]),
            "alt": position.and(tags.number(Tag::GPSAltitude, 0)).map(|metres| if is_below_sea { -metres } else { metres }),
            "direction": position.and(tags.number(Tag::GPSImgDirection, 0)),
            "camera": camera,
            "width": picture.as_ref().map(|(_, size)| size.0).or(tags.whole(Tag::PixelXDimension)),
            "height": picture.as_ref().map(|(_, size)| size.1).or(tags.whole(Tag::PixelYDimension)),
            "thumbnail": picture.and_then(|(small, _)| data_url(&small)),
        });
        Ok(document.to_string())
    }
}

/// None for a kind that is not decoded here, a damaged one, or one that would take over 512 MiB.
fn picture(path: &Path) -> Option<DynamicImage> {
    ImageReader::open(path).ok()?.with_guessed_format().ok()?.decode().ok()
}

fn data_url(picture: &DynamicImage) -> Option<String> {
    let mut jpeg = Vec::new();
    JpegEncoder::new_with_quality(&mut jpeg, THUMBNAIL_QUALITY).encode_image(&picture.to_rgb8()).ok()?;
    Some(format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(jpeg)))
}

struct Tags(Option<Exif>);

impl Tags {
    fn value(&self, tag: Tag) -> Option<&Value> {
        Some(&self.0.as_ref()?.get_field(tag, In::PRIMARY)?.value)
    }

    fn whole(&self, tag: Tag) -> Option<u32> {
        self.value(tag)?.get_uint(0)
    }

    fn number(&self, tag: Tag, index: usize) -> Option<f64> {
        let number = match self.value(tag)? {
            Value::Rational(own) => own.get(index)?.to_f64(),
            Value::SRational(own) => own.get(index)?.to_f64(),
            _ => return None,
        };
        Some(number).filter(|own| own.is_finite())
    }

    fn text(&self, tag: Tag) -> Option<String> {
        let Value::Ascii(texts) = self.value(tag)? else { return None };
        Some(String::from_utf8_lossy(texts.first()?).trim().to_owned()).filter(|own| !own.is_empty())
    }

    /// A camera without a fix writes zeros, or says that its measurement is void.
    fn position(&self) -> Option<[f64; 2]> {
        let degrees = |tag, side, negative: &str| {
            let part = |index| self.number(tag, index).unwrap_or(0.0);
            let size = rounded(self.number(tag, 0)? + part(1) / 60.0 + part(2) / 3_600.0);
            Some(if self.text(side).is_some_and(|own| own.eq_ignore_ascii_case(negative)) { -size.abs() } else { size })
        };
        let both = [
            degrees(Tag::GPSLongitude, Tag::GPSLongitudeRef, "W")?,
            degrees(Tag::GPSLatitude, Tag::GPSLatitudeRef, "S")?,
        ];
        (both != [0.0; 2] && self.text(Tag::GPSStatus).as_deref() != Some("V")).then_some(both)
    }

    /// The camera's if it states its zone, since that of GPS is of the last fix. Else GPS's, and else the camera's without a zone.
    fn time(&self) -> Option<String> {
        let checked = |text: String| Some(text.replacen(':', "-", 2)).filter(|own| is_iso(own.as_bytes()));
        let camera = self.text(Tag::DateTimeOriginal).and_then(checked);
        let camera = camera.map(|own| {
            self.text(Tag::SubSecTimeOriginal)
                .map(|digits| format!("{own}.{digits}"))
                .filter(|own| is_iso(own.as_bytes()))
                .unwrap_or(own)
        });
        let zoned =
            camera.as_ref().zip(self.text(Tag::OffsetTimeOriginal)).map(|(own, offset)| format!("{own}{offset}"));
        let by_gps = || {
            let [hour, minute, second] = [0, 1, 2].map(|index| self.number(Tag::GPSTimeStamp, index));
            checked(format!(
                "{}T{:02.0}:{:02.0}:{:06.3}Z",
                self.text(Tag::GPSDateStamp)?.replace('-', ":"),
                hour?,
                minute?,
                second?
            ))
        };
        zoned.filter(|own| is_iso(own.as_bytes())).or_else(by_gps).or(camera)
    }
}
