//! Users, their tokens and grants, and analysts' proposals.

use limna_model::Format;
use limna_model::wire::{Grant, NewToken, NewUser, PasswordChange, Proposal, Token, User, UserChange, Verdict, ViewAs};
use serde::Serialize;

use super::{Answer, Body, get};
use crate::route::escape;

async fn send(method: &str, route: &str, request: &impl Serialize) -> Answer<Body> {
    Body::fetch(method, &format!("api/v1/{route}"), Format::Json, Some(request)).await
}

async fn delete(route: &str) -> Answer<()> {
    Body::fetch("DELETE", &format!("api/v1/{route}"), Format::Json, None::<&()>).await.map(drop)
}

pub async fn sign_out() -> Answer<()> {
    delete("session").await
}

pub async fn view_as(user: Option<String>) -> Answer<()> {
    send("POST", "session/view-as", &ViewAs { user }).await.map(drop)
}

pub async fn change_password(change: PasswordChange) -> Answer<()> {
    send("POST", "session/password", &change).await.map(drop)
}

pub async fn users() -> Answer<Vec<User>> {
    get("api/v1/users").await
}

pub async fn add_user(user: NewUser) -> Answer<()> {
    send("POST", "users", &user).await.map(drop)
}

pub async fn change_user(name: String, change: UserChange) -> Answer<()> {
    send("PATCH", &format!("users/{}", escape(&name)), &change).await.map(drop)
}

pub async fn remove_user(name: String) -> Answer<()> {
    delete(&format!("users/{}", escape(&name))).await
}

pub async fn tokens() -> Answer<Vec<Token>> {
    get("api/v1/tokens").await
}

pub async fn create_token(token: NewToken) -> Answer<Token> {
    send("POST", "tokens", &token).await?.json().await
}

pub async fn revoke_token(id: String) -> Answer<()> {
    delete(&format!("tokens/{}", escape(&id))).await
}

pub async fn grants() -> Answer<Vec<Grant>> {
    get("api/v1/grants").await
}

pub async fn grant(grant: Grant) -> Answer<()> {
    send("POST", "grants", &grant).await.map(drop)
}

pub async fn revoke(grant: Grant) -> Answer<()> {
    send("POST", "grants/revoke", &grant).await.map(drop)
}

pub async fn proposals() -> Answer<Vec<Proposal>> {
    get("api/v1/proposals").await
}

pub async fn decide(id: i64, verdict: Verdict) -> Answer<()> {
    send("POST", &format!("proposals/{id}"), &verdict).await.map(drop)
}
