//! The formats of geographic information systems. Their shapes become WKB in longitude and latitude.

pub(super) mod geopackage;
pub(super) mod geoparquet;
pub(super) mod shapefile;
