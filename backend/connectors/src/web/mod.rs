//! Downloads from and uploads to a URL.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use limna_model::settings::{AuthMode, Secret, WebService, WriteMethod};
use limna_model::{Context, Error, ErrorKind, Partition, Result};
use regex::Regex;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode, Url};
use tempfile::NamedTempFile;

use crate::Secrets;

const MAX_REDIRECTS: usize = 10;
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// A page that is searched for a link, and a file that is uploaded, are held in memory.
const MAX_BODY_BYTES: u64 = 256 << 20;
const QUOTED_CHARS: usize = 300;

pub struct Service {
    settings: WebService,
    url: String,
    client: Client,
    /// Sent only to the server of `url`.
    headers: HeaderMap,
    secrets: Secrets,
}

/// Why one try failed, and whether another might not.
struct Failure {
    cause: String,
    may_pass: bool,
    retry_after: Option<Duration>,
}

fn lasting(cause: impl Into<String>) -> Failure {
    Failure { cause: cause.into(), may_pass: false, retry_after: None }
}

/// Without the parts that may hold a secret.
pub fn host_of(url: &str) -> Option<String> {
    Url::parse(url).ok()?.host_str().map(str::to_owned)
}

impl Service {
    /// Makes no request.
    pub fn new(settings: &WebService, secrets: &Secrets) -> Result<Self> {
        let url = secrets.fill(&settings.url).map_err(|error| error.in_setting("url"))?;
        let parsed = Url::parse(&url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let parsed = parsed.ok_or_else(|| {
            Error::invalid("It is not a URL. Write one that starts with https:// or http://.").in_setting("url")
        })?;
        secrets.confinement.check_url(&parsed).map_err(|error| error.in_setting("url"))?;
        parsed.password().inspect(|password| secrets.remember(password));
        let millis = |millis: u32| Duration::from_millis(millis.into());
        let mut client = Client::builder()
            .user_agent(concat!("limna/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(millis(settings.timeouts.connection_timeout_ms))
            .read_timeout(millis(settings.timeouts.read_timeout_ms));
        if let Some(proxy) = &settings.proxy {
            let through = || {
                secrets.confinement.check_address(&format!("{}:{}", proxy.host, proxy.port), 0)?;
                let via = reqwest::Proxy::all(format!("http://{}:{}", proxy.host, proxy.port));
                let via = via.map_err(|_| Error::invalid("Its host and port make no address. Correct them."))?;
                let Some((user, password)) = proxy.user.as_ref().zip(proxy.password.as_ref()) else { return Ok(via) };
                Ok(via.basic_auth(&secrets.fill(user)?, &secrets.reveal(password)?))
            };
            client = client.proxy(through().map_err(|error: Error| error.in_setting("proxy"))?);
        }
        Ok(Self {
            settings: settings.clone(),
            url,
            headers: headers(&settings.additional_headers, settings.auth_mode.as_ref(), secrets)?,
            client: client.build().could_not("prepare for requests")?,
            secrets: secrets.clone(),
        })
    }

    /// Every combination of the defined values. What `given` names takes the place of those.
    pub fn partitions(&self, given: &[Partition]) -> Vec<Partition> {
        let combine = |given: &Partition| {
            self.settings.partition_defs.iter().fold(vec![Partition::default()], |partitions, definition| {
                let defined = || definition.values.iter().cloned().map(Some).collect();
                let values: Vec<_> =
                    given.value(&definition.name).map_or_else(defined, |value| vec![value.map(str::to_owned)]);
                let extend = |partition: &Partition, value: &Option<String>| {
                    Partition([&partition.0[..], &[(definition.name.clone(), value.clone())]].concat())
                };
                partitions.iter().flat_map(|partition| values.iter().map(|value| extend(partition, value))).collect()
            })
        };
        let mut partitions: Vec<Partition> =
            if given.is_empty() { combine(&Partition::default()) } else { given.iter().flat_map(combine).collect() };
        partitions.sort();
        partitions.dedup();
        partitions
    }

    fn url_of(&self, partition: &Partition) -> Result<Url> {
        let mut layout = self.settings.partition_layout.clone().unwrap_or_default();
        // In one pass, since an escaped value has `%` in it.
        let names: Vec<String> = partition.0.iter().map(|(name, _)| regex::escape(name)).collect();
        if !names.is_empty() {
            let escaped = |found: &regex::Captures<'_>| {
                let value = partition.value(&found[1]).flatten().unwrap_or_default();
                url::form_urlencoded::byte_serialize(value.as_bytes()).collect::<String>().replace('+', "%20")
            };
            layout =
                Regex::new(&format!("%({})%", names.join("|"))).or_bug()?.replace_all(&layout, escaped).into_owned();
        }
        let is_dots = |(_, value): &(String, Option<String>)| matches!(value.as_deref(), Some("." | ".."));
        let same_host = |url: &Url| Url::parse(&self.url).is_ok_and(|own| own.host() == url.host());
        let url = Url::parse(&format!("{}{layout}", self.url))
            .ok()
            .filter(|url| same_host(url) && !partition.0.iter().any(is_dots));
        url.ok_or_else(|| {
            Error::invalid(format!("The partition {partition} leads away from the URL. Correct it or partitionLayout."))
        })
    }

    /// Asks once for the first partition, and gives the status. The answer is not read.
    pub async fn probe(&self) -> Result<String> {
        let url = self.url_of(&self.partitions(&[]).into_iter().next().unwrap_or_default())?;
        let answer = self.send(Method::GET, &url, |request| request).await;
        answer.map(|response| response.status().to_string()).map_err(|failure| self.error(&url, failure.cause))
    }

    /// Gives each page in a file that `draft` made.
    pub async fn download(
        &self,
        partition: &Partition,
        draft: impl Fn() -> Result<NamedTempFile>,
    ) -> Result<Vec<tempfile::TempPath>> {
        let paging = self.settings.paging_link_regex.as_deref().map(Regex::new).transpose().or_bug()?;
        let (mut pages, mut next) = (Vec::new(), Some(self.url_of(partition)?));
        while let Some(url) = next.take() {
            if pages.len() >= self.settings.max_pages as usize {
                return Err(self.error(
                    &url,
                    format!("there are more than {} pages. Check pagingLinkRegex, or raise maxPages", pages.len()),
                ));
            }
            let page = draft()?;
            let (at, links) = self.with_retries(&url, || self.fetch(&url, page.as_file())).await?;
            if let Some(link) =
                paging.as_ref().map(|paging| find_link(paging, &links, page.as_file())).transpose()?.flatten()
            {
                next = Some(self.follow(&at, &link, false).map_err(|failure| self.error(&url, failure.cause))?);
            }
            pages.push(page.into_temp_path());
        }
        Ok(pages)
    }

    /// Gives the URL that answered, and its `Link` headers.
    async fn fetch(&self, url: &Url, mut file: &File) -> Result<(Url, String), Failure> {
        let mut response = self.send(Method::GET, url, |request| request).await?;
        let links = response.headers().get_all(header::LINK).iter().filter_map(|link| link.to_str().ok());
        let answered = (response.url().clone(), links.collect::<Vec<_>>().join(", "));
        let not_stored = |cause| lasting(format!("the answer could not be stored ({cause})"));
        file.set_len(0).and_then(|()| file.rewind()).map_err(not_stored)?;
        while let Some(part) = response.chunk().await.map_err(broken)? {
            file.write_all(&part).map_err(not_stored)?;
        }
        Ok(answered)
    }

    pub async fn upload(&self, partition: &Partition, file: &Path, idempotency_key: &str) -> Result<()> {
        let body = read_whole(&File::open(file).could_not("read the file")?)?;
        self.upload_bytes(partition, body, "application/octet-stream", idempotency_key).await
    }

    async fn upload_bytes(
        &self,
        partition: &Partition,
        body: Vec<u8>,
        usual_type: &str,
        idempotency_key: &str,
    ) -> Result<()> {
        let url = self.url_of(partition)?;
        let method = if self.settings.write_method == WriteMethod::Put { Method::PUT } else { Method::POST };
        let media_type = self.settings.mime_type.as_deref().unwrap_or(usual_type);
        let complete = |request: reqwest::RequestBuilder| {
            request
                .header(header::CONTENT_TYPE, media_type)
                .header("idempotency-key", idempotency_key)
                .body(body.clone())
        };
        self.with_retries(&url, || self.send(method.clone(), &url, complete)).await.map(drop)
    }

    /// Rows as JSON, by the method for uploads.
    pub(crate) async fn deliver(&self, json: Vec<u8>, idempotency_key: &str) -> Result<()> {
        self.upload_bytes(&Partition::default(), json, "application/json", idempotency_key).await
    }

    /// One request with these headers too. It gives the answer's headers and body, or none if the server says that nothing is new.
    pub(crate) async fn ask(
        &self,
        parameter: Option<(&str, &str)>,
        conditions: HeaderMap,
        most_bytes: usize,
    ) -> Result<Option<(HeaderMap, Vec<u8>)>> {
        let mut url = self.url_of(&Partition::default())?;
        if let Some((name, value)) = parameter {
            let others: Vec<(String, String)> = url.query_pairs().into_owned().filter(|(own, _)| own != name).collect();
            url.query_pairs_mut().clear().extend_pairs(others).append_pair(name, value);
        }
        let asking = || async {
            let mut response = self.send(Method::GET, &url, |request| request.headers(conditions.clone())).await?;
            let mut body = Vec::new();
            while let Some(part) = response.chunk().await.map_err(broken)? {
                body.extend_from_slice(&part);
                if body.len() > most_bytes {
                    return Err(lasting(format!(
                        "its answer is over {} MiB. Ask for less at a time",
                        most_bytes >> 20
                    )));
                }
            }
            Ok((response.status() != StatusCode::NOT_MODIFIED).then(|| (response.headers().clone(), body)))
        };
        self.with_retries(&url, asking).await
    }

    pub async fn post_json(&self, json: &str) -> Result<()> {
        let url = self.url_of(&Partition::default())?;
        let complete = |request: reqwest::RequestBuilder| {
            request.header(header::CONTENT_TYPE, "application/json").body(json.to_owned())
        };
        self.with_retries(&url, || self.send(Method::POST, &url, complete)).await.map(drop)
    }

    async fn with_retries<T, Try: Future<Output = Result<T, Failure>>>(
        &self,
        url: &Url,
        attempt: impl Fn() -> Try,
    ) -> Result<T> {
        let (mut wait, mut retries) = (self.settings.retry_delay, 0);
        loop {
            match attempt().await {
                Ok(value) => return Ok(value),
                Err(failure) if failure.may_pass && retries < self.settings.retries => {
                    tokio::time::sleep(failure.retry_after.unwrap_or(wait).min(LONGEST_WAIT)).await;
                    (wait, retries) = (wait.saturating_mul(2), retries + 1);
                }
                Err(Failure { cause, .. }) if retries > 0 => {
                    return Err(self.error(url, format!("{cause}. It was tried {} times", retries + 1)));
                }
                Err(Failure { cause, .. }) => return Err(self.error(url, cause)),
            }
        }
    }

    async fn send(
        &self,
        method: Method,
        url: &Url,
        complete: impl Fn(reqwest::RequestBuilder) -> reqwest::RequestBuilder,
    ) -> Result<Response, Failure> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            // A redirect or a page's link may lead anywhere.
            let allowed = self.secrets.confinement.check_url(&url);
            allowed.map_err(|error| lasting(error.message.trim_end_matches('.').to_owned()))?;
            let headers = if self.is_own(&url) { self.headers.clone() } else { HeaderMap::new() };
            let mut response = complete(self.client.request(method.clone(), url.clone()).headers(headers))
                .send()
                .await
                .map_err(broken)?;
            let status = response.status();
            let header = |name| response.headers().get(name).and_then(|value: &HeaderValue| value.to_str().ok());
            if status.is_success()
                || status == StatusCode::NOT_MODIFIED
                || (status == StatusCode::SEE_OTHER && method != Method::GET)
            {
                return Ok(response);
            }
            if let Some(location) = header(header::LOCATION).filter(|_| status.is_redirection()) {
                if !self.settings.follow_redirects {
                    return Err(lasting(format!(
                        "it answered {status}. Correct the url, or set followRedirects = true"
                    )));
                }
                // An upload's body is the user's too.
                url = self.follow(&url, location, method == Method::GET)?;
                continue;
            }
            let retry_after =
                header(header::RETRY_AFTER).and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
            // Masked before it is cut, so that no half of a secret is left.
            let start = response.chunk().await.ok().flatten().unwrap_or_default();
            let said: String =
                self.secrets.mask(String::from_utf8_lossy(&start).trim()).chars().take(QUOTED_CHARS).collect();
            let cause = format!("it answered {status}{}", if said.is_empty() { said } else { format!(": {said}") });
            return Err(Failure {
                cause,
                may_pass: status.is_server_error() || matches!(status.as_u16(), 408 | 429),
                retry_after,
            });
        }
        Err(lasting(format!("it redirects more than {MAX_REDIRECTS} times. Correct the url")))
    }

    /// The server of `url`, or its HTTPS.
    fn is_own(&self, other: &Url) -> bool {
        let is_upgrade = |own: &Url| {
            other.host() == own.host() && other.scheme() == "https" && own.port().is_none() && other.port().is_none()
        };
        Url::parse(&self.url).is_ok_and(|own| other.origin() == own.origin() || is_upgrade(&own))
    }

    fn follow(&self, from: &Url, link: &str, may_leave: bool) -> Result<Url, Failure> {
        let to = from.join(link).map_err(|cause| lasting(format!("it links to something that is no URL ({cause})")))?;
        let is_as_safe = to.scheme() == "https" || to.scheme() == from.scheme();
        if is_as_safe && (may_leave || self.is_own(&to) || to.origin() == from.origin()) {
            return Ok(to);
        }
        let place = to.origin().ascii_serialization();
        Err(lasting(format!("it links to another host or to plain HTTP, {place}. If you trust that, put it in url")))
    }

    /// The query and the user are left out, since keys are often written there.
    fn error(&self, url: &Url, cause: String) -> Error {
        let place = format!("{}{}", url.origin().ascii_serialization(), url.path());
        self.secrets.mask_error(Error::new(ErrorKind::Storage, format!("The request to {place} failed: {cause}.")))
    }
}

pub(crate) fn headers(
    additional: &[(String, Secret)],
    auth_mode: Option<&AuthMode>,
    secrets: &Secrets,
) -> Result<HeaderMap> {
    let signing_in = |mode: &AuthMode| {
        Ok(match mode {
            AuthMode::Basic(basic) => {
                let pair = format!("{}:{}", secrets.fill(&basic.user)?, secrets.reveal(&basic.password)?);
                let encoded = base64::engine::general_purpose::STANDARD.encode(pair);
                secrets.remember(&encoded);
                ("authorization".to_owned(), format!("Basic {encoded}"))
            }
            AuthMode::Token(token) => {
                ("authorization".to_owned(), format!("{} {}", token.token_type, secrets.reveal(&token.token)?))
            }
            AuthMode::Header(own) => (own.header_name.clone(), secrets.reveal(&own.secret)?),
            AuthMode::PublicKey(_) => {
                return Err(Error::invalid("A web service takes no SSH key. Choose another type."));
            }
        })
    };
    let additional = additional.iter().map(|(name, value)| {
        (format!("additionalHeaders.{name}"), secrets.reveal(value).map(|value| (name.clone(), value)))
    });
    let mut headers = HeaderMap::new();
    for (setting, pair) in additional.chain(auth_mode.map(|mode| ("authMode".to_owned(), signing_in(mode)))) {
        let (name, value) = pair.map_err(|error: Error| error.in_setting(&setting))?;
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            return Err(Error::invalid(
                "A header cannot have this name or value. Remove any line break or odd character.",
            )
            .in_setting(setting));
        };
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

fn broken(fault: reqwest::Error) -> Failure {
    let fault = fault.without_url();
    let root = std::iter::successors(Some(&fault as &dyn std::error::Error), |cause| cause.source()).last();
    let cause = match (fault.is_timeout(), fault.is_connect()) {
        (true, true) => {
            "no connection was made in time. Check the host, or raise timeouts.connectionTimeoutMs".to_owned()
        }
        (true, false) => "it did not answer in time. Raise timeouts.readTimeoutMs".to_owned(),
        _ => format!("{}. Check the url and the network", root.map(ToString::to_string).unwrap_or_default()),
    };
    Failure { cause, may_pass: !fault.is_builder(), retry_after: None }
}

fn read_whole(mut file: &File) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    file.rewind().and_then(|()| file.take(MAX_BODY_BYTES + 1).read_to_end(&mut body)).could_not("read the file")?;
    if body.len() as u64 > MAX_BODY_BYTES {
        let message = format!("A page or an upload may have {} MiB at most. Make it smaller.", MAX_BODY_BYTES >> 20);
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    Ok(body)
}

fn find_link(paging: &Regex, link_headers: &str, page: &File) -> Result<Option<String>> {
    let find =
        |text: &str| paging.captures(text).map(|found| found.get(1).unwrap_or(found.get_match()).as_str().to_owned());
    let link = match find(link_headers) {
        Some(link) => Some(link),
        // JSON may escape `/` and `&`.
        None => find(&String::from_utf8_lossy(&read_whole(page)?))
            .map(|link| serde_json::from_str(&format!("\"{link}\"")).unwrap_or(link)),
    };
    Ok(link.filter(|link| !link.is_empty()))
}
