//! Signs a person in at an OpenID Connect provider, by the code flow with PKCE.

use std::time::Duration;

use limna_model::settings::Oidc;
use limna_model::{Context, Error, ErrorKind, Result};
use openidconnect::core::{CoreAuthenticationFlow, CoreClient, CoreProviderMetadata};
use openidconnect::{
    AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, IssuerUrl, Nonce, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse,
};
use serde_json::Value;

use crate::Secrets;

const ANSWER_WITHIN: Duration = Duration::from_secs(15);

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

pub struct Provider {
    pub settings: Oidc,
    secret: Option<String>,
    redirect: RedirectUrl,
    http: reqwest::Client,
}

/// The browser keeps `memento` until it comes back.
pub struct Departure {
    pub url: String,
    pub memento: String,
}

pub struct Vouched {
    /// The issuer and the subject, which no other person ever has.
    pub subject: String,
    pub claims: Value,
}

fn refused(what: &str, cause: &dyn std::error::Error) -> Error {
    let causes = std::iter::successors(Some(cause), |own| own.source()).map(ToString::to_string);
    let message = format!("{what}: {}. Try again, or tell the administrator.", causes.collect::<Vec<_>>().join(": "));
    Error::new(ErrorKind::Unidentified, message)
}

async fn send(http: reqwest::Client, request: HttpRequest) -> Result<HttpResponse, reqwest::Error> {
    let answer = http.execute(request.try_into()?).await?;
    let (status, headers) = (answer.status(), answer.headers().clone());
    let mut response = HttpResponse::new(answer.bytes().await?.into());
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

impl Provider {
    /// Makes no request.
    pub fn new(settings: &Oidc, redirect: String, secrets: &Secrets) -> Result<Self> {
        let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(ANSWER_WITHIN);
        Ok(Self {
            secret: settings.client_secret.as_ref().map(|secret| secrets.reveal(secret)).transpose()?,
            settings: settings.clone(),
            redirect: RedirectUrl::new(redirect).or_bug()?,
            http: http.build().could_not("prepare for requests")?,
        })
    }

    /// Asked anew each time, so that new keys are known at once.
    async fn client(&self) -> Result<Client> {
        let issuer =
            IssuerUrl::new(self.settings.issuer.clone()).map_err(|cause| refused("oidc.issuer is no URL", &cause))?;
        let http = self.http.clone();
        let found = CoreProviderMetadata::discover_async(issuer, &move |request| send(http.clone(), request)).await;
        let found = found.map_err(|cause| refused("The provider could not be asked", &cause))?;
        let (id, secret) = (ClientId::new(self.settings.client_id.clone()), self.secret.clone().map(ClientSecret::new));
        Ok(CoreClient::from_provider_metadata(found, id, secret).set_redirect_uri(self.redirect.clone()))
    }

    pub async fn depart(&self) -> Result<Departure> {
        let (client, (challenge, verifier)) = (self.client().await?, PkceCodeChallenge::new_random_sha256());
        let scopes = ["profile", "email"].map(str::to_owned).into_iter().chain(self.settings.scopes.clone());
        let (url, state, nonce) = client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(scopes.map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        Ok(Departure {
            url: url.into(),
            memento: [state.secret().as_str(), nonce.secret(), verifier.secret()].join("."),
        })
    }

    pub async fn arrive(&self, memento: &str, state: &str, code: &str) -> Result<Vouched> {
        let (nonce, verifier) = match memento.split('.').collect::<Vec<_>>()[..] {
            [own, nonce, verifier] if own == state && !own.is_empty() => (nonce.to_owned(), verifier.to_owned()),
            _ => {
                return Err(Error::new(
                    ErrorKind::Unidentified,
                    "This sign-in was not begun here, or took too long. Try again.",
                ));
            }
        };
        let (client, http) = (self.client().await?, self.http.clone());
        let exchange = client.exchange_code(AuthorizationCode::new(code.to_owned()));
        let exchange = exchange.map_err(|cause| refused("The provider gives no tokens", &cause))?;
        let send = move |request| send(http.clone(), request);
        let answer = exchange.set_pkce_verifier(PkceCodeVerifier::new(verifier)).request_async(&send).await;
        let answer = answer.map_err(|cause| refused("The provider did not take the code", &cause))?;
        let token =
            answer.id_token().ok_or_else(|| Error::new(ErrorKind::Unidentified, "The provider sent no ID token."))?;
        let verified = token.claims(&client.id_token_verifier(), &Nonce::new(nonce));
        let verified = verified.map_err(|cause| refused("The provider's ID token is not valid", &cause))?;
        Ok(Vouched {
            subject: format!("{} {}", **verified.issuer(), **verified.subject()),
            claims: payload(&token.to_string())?,
        })
    }
}

/// With the claims that the standard does not name.
fn payload(token: &str) -> Result<Value> {
    use base64::Engine;
    let bytes = base64::engine::general_purpose::URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap_or_default());
    serde_json::from_slice(&bytes.or_bug()?).or_bug()
}

impl Vouched {
    /// The claim as texts. `name` may be a path with dots.
    pub fn texts(&self, name: &str) -> Vec<String> {
        let claim = self.claims.get(name).or_else(|| name.split('.').try_fold(&self.claims, |own, key| own.get(key)));
        let items = claim.map_or(&[][..], |own| own.as_array().map_or(std::slice::from_ref(own), Vec::as_slice));
        let text =
            |item: &Value| item.as_str().map(str::to_owned).or_else(|| item.as_number().map(ToString::to_string));
        items.iter().filter_map(text).collect()
    }
}
