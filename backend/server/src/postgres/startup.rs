//! Signing in. Only the password's Argon2 hash is kept, so the password itself has to be sent.

use std::fmt::Debug;

use async_trait::async_trait;
use futures::{Sink, SinkExt};
use limna_udal::postgres_sql::SERVER_VERSION;
use pgwire::api::auth::{self, DefaultServerParameterProvider, LoginInfo, StartupHandler};
use pgwire::api::{ClientInfo, PgWireConnectionState, PidSecretKeyGenerator, RandomPidSecretKeyGenerator};
use pgwire::error::{PgWireError, PgWireResult};
use pgwire::messages::startup::Authentication;
use pgwire::messages::{PgWireBackendMessage, PgWireFrontendMessage};

use super::{Connection, refusal};

#[async_trait]
impl StartupHandler for Connection {
    async fn on_startup<C>(&self, client: &mut C, message: PgWireFrontendMessage) -> PgWireResult<()>
    where
        C: ClientInfo + Sink<PgWireBackendMessage> + Unpin + Send + Sync,
        C::Error: Debug,
        PgWireError: From<<C as Sink<PgWireBackendMessage>>::Error>,
    {
        match message {
            PgWireFrontendMessage::Startup(_) if self.needs_tls && !client.is_secure() => {
                Err(refusal("FATAL", "28000", "This port needs TLS. Connect with sslmode=require.".to_owned()))
            }
            PgWireFrontendMessage::Startup(startup) => {
                auth::protocol_negotiation(client, &startup).await?;
                auth::save_startup_parameters_to_metadata(client, &startup);
                client.set_state(PgWireConnectionState::AuthenticationInProgress);
                Ok(client.send(PgWireBackendMessage::Authentication(Authentication::CleartextPassword)).await?)
            }
            PgWireFrontendMessage::PasswordMessageFamily(message) => {
                let user = LoginInfo::from_client_info(client).user().unwrap_or_default().to_owned();
                let (password, from) = (message.into_password()?.password, client.socket_addr().ip().to_canonical());
                let opening = self.lake.sign_in(&user, password, from);
                let session = opening.await.map_err(|error| refusal("FATAL", "28P01", error.message))?;
                self.session.get_or_init(|| session);

                let (pid, key) = RandomPidSecretKeyGenerator::default().generate(client);
                client.set_pid_and_secret_key(pid, key.clone());
                let (handle, guard) = self.cancelling.register(pid, key);
                client.session_extensions().insert(handle);
                client.session_extensions().insert(guard);
                let mut parameters = DefaultServerParameterProvider::default();
                (parameters.server_version, parameters.time_zone) = (SERVER_VERSION.to_owned(), "UTC".to_owned());
                (parameters.is_superuser, parameters.default_transaction_read_only) = (false, true);
                parameters.client_encoding = Some("UTF8".to_owned());
                auth::finish_authentication(client, &parameters).await
            }
            _ => Err(refusal("FATAL", "08P01", "Sign in first.".to_owned())),
        }
    }
}
