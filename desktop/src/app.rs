//! What the window shows, and the orders that change it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use limna_server::Private;
use limna_udal::{Lake, Notice};
use parking_lot::Mutex;
use tauri::{AppHandle, Manager, Url, WebviewWindow};
use tauri_plugin_dialog::{DialogExt, FileDialogBuilder, MessageDialogKind};
use tauri_plugin_notification::NotificationExt;

use crate::memory::{Memory, Place};
use crate::served::Served;
use crate::{files, menu, start, window};

#[derive(Clone, Debug)]
pub(crate) enum Order {
    Start,
    AskForNew,
    AskToOpen,
    Open(PathBuf),
    Demo(PathBuf),
    Connect(String),
    Unlist(Place),
    AskToImport,
    OpenInBrowser,
    Quit,
}

#[derive(Clone)]
pub(crate) enum Showing {
    /// With why the last order failed.
    Start(Option<String>),
    Own {
        origin: String,
        private: Arc<Private>,
    },
    Hosted,
}

pub(crate) struct Shared {
    pub(crate) handle: AppHandle,
    pub(crate) memory: Mutex<Memory>,
    pub(crate) showing: Mutex<Showing>,
    /// It is in each address of the start screen, so that no other page can give its orders.
    pub(crate) secret: String,
    /// Locked while an order is carried out.
    visit: tokio::sync::Mutex<Option<(Place, Option<Served>)>>,
}

#[derive(Clone)]
pub(crate) struct App(Arc<Shared>);

impl std::ops::Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl App {
    pub(crate) fn new(handle: AppHandle) -> Self {
        let (memory, showing) = (Mutex::new(Memory::load()), Mutex::new(Showing::Start(None)));
        Self(Arc::new(Shared {
            handle,
            memory,
            showing,
            secret: uuid::Uuid::new_v4().simple().to_string(),
            visit: Default::default(),
        }))
    }

    pub(crate) fn window(&self) -> Result<WebviewWindow> {
        self.handle.get_webview_window(window::LABEL).context("The window is closed")
    }

    pub(crate) fn come_forward(&self) {
        self.window().and_then(|own| Ok(own.unminimize().and(own.set_focus())?)).ok();
    }

    pub(crate) fn give(&self, order: Order) {
        let app = self.clone();
        tauri::async_runtime::spawn(async move {
            let problem = app.carry_out(order).await.err().map(|error| format!("{error:#}"));
            problem.iter().for_each(|own| tracing::warn!("{own}"));
            // The start screen says that it is waiting until it is shown anew.
            if app.visit.lock().await.is_none() {
                app.show(Showing::Start(problem), start::address(&app, ""), None).ok();
            } else if let Some(problem) = problem {
                app.complain(&problem);
            }
        });
    }

    pub(crate) fn complain(&self, problem: &str) {
        let dialog = self.handle.dialog().message(problem).title("Limna").kind(MessageDialogKind::Error);
        self.window().iter().fold(dialog, |dialog, window| dialog.parent(window)).show(drop);
    }

    async fn ask<T: Send + 'static>(&self, title: &str, ask: fn(FileDialogBuilder<tauri::Wry>) -> T) -> Result<T> {
        let dialog = self.handle.dialog().file().set_title(title).set_parent(&self.window()?);
        Ok(tokio::task::spawn_blocking(move || ask(dialog)).await?)
    }

    async fn carry_out(&self, order: Order) -> Result<()> {
        match order {
            Order::Start => self.leave(&mut *self.visit.lock().await).await,
            Order::AskForNew => {
                let asking = self.ask("Name the new lake's folder", |own| {
                    dirs::home_dir()
                        .into_iter()
                        .fold(own, FileDialogBuilder::set_directory)
                        .set_file_name("my-lake")
                        .blocking_save_file()
                });
                let Some(folder) = asking.await?.map(|own| own.into_path()).transpose()? else { return Ok(()) };
                Lake::init(&folder)?;
                self.go_to(Place::Folder(folder.canonicalize()?)).await
            }
            Order::AskToOpen => {
                match self.ask("Choose a lake's folder", FileDialogBuilder::blocking_pick_folder).await? {
                    Some(folder) => self.go_to(lake_in(folder.into_path()?)?).await,
                    None => Ok(()),
                }
            }
            Order::Open(folder) => self.go_to(lake_in(folder)?).await,
            Order::Demo(folder) => {
                limna_demo::prepare(&folder)?;
                self.go_to(Place::Demo(folder.canonicalize()?)).await
            }
            Order::Connect(address) => self.go_to(hosted_at(&address).await?).await,
            Order::Unlist(place) => {
                let mut memory = self.memory.lock();
                memory.of(&place).into_iter().for_each(|own| own.is_listed = false);
                memory.save();
                Ok(())
            }
            Order::AskToImport => {
                let chosen = self.ask("Choose files to import", FileDialogBuilder::blocking_pick_files).await?;
                files::hand_over(
                    self,
                    chosen.into_iter().flatten().map(|own| own.into_path()).collect::<Result<_, _>>()?,
                )
            }
            Order::OpenInBrowser => {
                let (showing, mut address) = (self.showing.lock().clone(), self.window()?.url()?);
                if let Showing::Own { private, .. } = showing {
                    address = with_view(&private.way_in(), address.fragment())?;
                }
                open::that_detached(address.as_str()).context("No browser could be started")
            }
            Order::Quit => {
                self.note_view(&*self.visit.lock().await);
                self.handle.exit(0);
                std::future::pending().await
            }
        }
    }

    async fn go_to(&self, place: Place) -> Result<()> {
        let mut visit = self.visit.lock().await;
        if visit.as_ref().is_some_and(|(own, _)| *own == place) {
            return Ok(());
        }
        self.leave(&mut visit).await?;
        let (port, view) = self.memory.lock().of(&place).map_or((0, None), |own| (own.port, own.view.clone()));
        let (showing, address, served) = match &place {
            Place::Hosted(address) => (Showing::Hosted, address.clone(), None),
            Place::Folder(folder) | Place::Demo(folder) => {
                let app = self.clone();
                let served =
                    Served::open(folder, matches!(place, Place::Demo(_)), port, move |own| app.notify(&own)).await?;
                println!("Listening on {}", served.url);
                let showing = Showing::Own { origin: served.url.clone(), private: Arc::clone(&served.private) };
                (showing, served.private.way_in(), Some(served))
            }
        };
        let address = with_view(&address, view.as_deref());
        *visit = Some((place.clone(), served));
        let address = address?;
        self.memory.lock().visit(&place, address.port().unwrap_or(0));
        self.show(showing, address, Some(&place))
    }

    fn note_view(&self, visit: &Option<(Place, Option<Served>)>) {
        let address = self.window().ok().and_then(|own| own.url().ok());
        let (Some((place, _)), Some(view)) = (visit, address.as_ref().and_then(Url::fragment)) else { return };
        let mut memory = self.memory.lock();
        memory.of(place).into_iter().for_each(|own| own.view = Some(view.to_owned()));
        memory.save();
    }

    async fn leave(&self, visit: &mut Option<(Place, Option<Served>)>) -> Result<()> {
        self.note_view(visit);
        let Some((_, served)) = visit.take() else { return Ok(()) };
        self.show(Showing::Start(None), start::address(self, start::WAITING), None).ok();
        match served {
            Some(served) => served.close().await,
            None => Ok(()),
        }
    }

    /// Once the window is gone.
    pub(crate) async fn close_lake(&self) -> Result<()> {
        match self.visit.lock().await.take() {
            Some((_, Some(served))) => served.close().await,
            _ => Ok(()),
        }
    }

    fn show(&self, showing: Showing, address: Url, place: Option<&Place>) -> Result<()> {
        menu::enable_for(self, &showing);
        *self.showing.lock() = showing;
        let window = self.window()?;
        window.set_title(
            &place.map_or_else(|| "Limna".to_owned(), |own| format!("{} · Limna", start::describe(own).0)),
        )?;
        Ok(window.navigate(address)?)
    }

    fn notify(&self, notice: &Notice) {
        if notice.is_of_fence && self.memory.lock().mutes_fences {
            return;
        }
        let mut text: String = notice.text.chars().take(300).collect();
        // There the text of a notification is markup.
        if cfg!(target_os = "linux") {
            text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        }
        if let Err(cause) = self.handle.notification().builder().title(&notice.title).body(text).icon("limna").show() {
            tracing::warn!("Could not show a notification: {cause}");
        }
    }
}

fn with_view(address: &str, view: Option<&str>) -> Result<Url> {
    let mut address: Url = address.parse()?;
    address.set_fragment(view);
    Ok(address)
}

fn lake_in(folder: PathBuf) -> Result<Place> {
    ensure!(
        Lake::exists(&folder),
        "{} is not a lake. Choose the folder that has config and data in it, or make a new lake.",
        folder.display()
    );
    Ok(Place::Folder(folder.canonicalize()?))
}

/// A web view would only show a blank page for a host that does not answer.
async fn hosted_at(typed: &str) -> Result<Place> {
    let whole = if typed.contains("://") { typed.trim().to_owned() } else { format!("https://{}", typed.trim()) };
    let address =
        Url::parse(&whole).ok().filter(|own| ["http", "https"].contains(&own.scheme()) && own.password().is_none());
    let address = address
        .with_context(|| format!("\"{typed}\" is not a web address. Write one such as https://example.org/lake."))?;
    let host =
        format!("{}:{}", address.host_str().unwrap_or_default(), address.port_or_known_default().unwrap_or_default());
    let reaching =
        tokio::time::timeout(std::time::Duration::from_secs(10), tokio::net::TcpStream::connect(&host)).await;
    ensure!(matches!(reaching, Ok(Ok(_))), "Nothing answers at {host}. Check the address, and your connection.");
    Ok(Place::Hosted(with_view(address.as_str(), None)?.into()))
}
