//! The menu bar.

use anyhow::Result;
use tauri::menu::{AboutMetadata, CheckMenuItem, Menu, MenuItem, SubmenuBuilder};
use tauri::{Manager, Wry};

use crate::app::{App, Order, Showing};

const FENCES: &str = "Notify of &Fence Events";

#[derive(Clone)]
enum Deed {
    Give(Order),
    /// A script for the page.
    Run(&'static str),
    View(&'static str),
    FullScreen,
}

#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Nothing,
    AnyLake,
    OwnLake,
}

/// Its label, its shortcut, and what it needs and does. None is a line.
type Entry = Option<(&'static str, &'static str, Needs, Deed)>;

fn menus() -> [(&'static str, Vec<Entry>); 3] {
    use self::Deed::{FullScreen, Give, Run, View};
    use self::Needs::{AnyLake, Nothing, OwnLake};
    let file = vec![
        Some(("&New Lake…", "CmdOrCtrl+Shift+N", Nothing, Give(Order::AskForNew))),
        Some(("&Open Lake…", "CmdOrCtrl+O", Nothing, Give(Order::AskToOpen))),
        Some(("Open the &Demo", "", Nothing, Give(Order::Demo(limna_demo::default_folder())))),
        Some(("Recent or &Hosted Lakes…", "CmdOrCtrl+Shift+O", AnyLake, Give(Order::Start))),
        None,
        Some(("&Import Files…", "CmdOrCtrl+I", OwnLake, Give(Order::AskToImport))),
        Some(("Open in &Browser", "CmdOrCtrl+Shift+B", AnyLake, Give(Order::OpenInBrowser))),
        None,
        Some(("&Quit", "CmdOrCtrl+Q", Nothing, Give(Order::Quit))),
    ];
    let view = vec![
        Some(("&Lake", "CmdOrCtrl+1", AnyLake, View("lake"))),
        Some(("&Flow", "CmdOrCtrl+2", AnyLake, View("flow"))),
        Some(("&Map", "CmdOrCtrl+3", AnyLake, View("map"))),
        Some(("&SQL", "CmdOrCtrl+4", AnyLake, View("sql"))),
        Some(("&Docs", "CmdOrCtrl+5", AnyLake, View("docs"))),
        Some(("&Runs", "CmdOrCtrl+6", AnyLake, View("runs"))),
        None,
        Some(("&Back", "CmdOrCtrl+[", AnyLake, Run("history.back()"))),
        Some(("F&orward", "CmdOrCtrl+]", AnyLake, Run("history.forward()"))),
        Some(("R&eload", "CmdOrCtrl+R", AnyLake, Run("location.reload()"))),
        Some(("F&ull Screen", "F11", Nothing, FullScreen)),
        None,
    ];
    let shortcuts = Run("document.body.dispatchEvent(new KeyboardEvent('keydown', { key: '?', bubbles: true }))");
    [("&File", file), ("&View", view), ("&Help", vec![Some(("&Keyboard Shortcuts", "F1", AnyLake, shortcuts))])]
}

struct Items(Vec<(MenuItem<Wry>, Needs)>);

pub(crate) fn enable_for(app: &App, showing: &Showing) {
    for (item, needs) in &app.handle.state::<Items>().0 {
        let is_met = match showing {
            Showing::Start(_) => *needs == Needs::Nothing,
            Showing::Hosted => *needs != Needs::OwnLake,
            Showing::Own { .. } => true,
        };
        item.set_enabled(is_met).ok();
    }
}

fn choose(app: &App, label: &str) -> Result<()> {
    if label == FENCES {
        let mut memory = app.memory.lock();
        memory.mutes_fences = !memory.mutes_fences;
        memory.save();
    }
    let mut entries = menus().into_iter().flat_map(|(_, entries)| entries).flatten();
    let (Some((.., deed)), window) = (entries.find(|own| own.0 == label), app.window()?) else { return Ok(()) };
    match deed {
        Deed::Give(order) => app.give(order),
        Deed::Run(script) => window.eval(script)?,
        // The rail's link leads to where the view was left.
        Deed::View(name) => window.eval(format!("document.querySelector('.rail a[href^=\"#/{name}\"]')?.click()"))?,
        Deed::FullScreen => window.set_fullscreen(!window.is_fullscreen()?)?,
    }
    Ok(())
}

pub(crate) fn install(app: &App) -> Result<()> {
    let (handle, mut items) = (&app.handle, Vec::new());
    let (bar, version) = (Menu::new(handle)?, Some(env!("CARGO_PKG_VERSION").to_owned()));
    let about = AboutMetadata { name: Some("Limna".to_owned()), version, ..AboutMetadata::default() };
    for (title, entries) in menus() {
        let mut menu = SubmenuBuilder::new(handle, title);
        for entry in entries {
            let Some((label, keys, needs, _)) = entry else {
                menu = menu.separator();
                continue;
            };
            let item = MenuItem::with_id(
                handle,
                label,
                label,
                needs == Needs::Nothing,
                Some(keys).filter(|own| !own.is_empty()),
            )?;
            menu = menu.item(&item);
            items.push((item, needs));
        }
        let menu = match title {
            "&View" => menu.item(&CheckMenuItem::with_id(
                handle,
                FENCES,
                FENCES,
                true,
                !app.memory.lock().mutes_fences,
                None::<&str>,
            )?),
            "&Help" => menu.about(Some(about.clone())),
            _ => menu,
        };
        bar.append(&menu.build()?)?;
    }
    // There the first menu is the app's, and a page's fields only get these keys through a menu.
    if cfg!(target_os = "macos") {
        bar.insert(
            &SubmenuBuilder::new(handle, "Edit").undo().redo().separator().cut().copy().paste().select_all().build()?,
            1,
        )?;
        bar.prepend(
            &SubmenuBuilder::new(handle, "Limna").about(Some(about)).separator().hide().hide_others().build()?,
        )?;
    }
    handle.manage(Items(items));
    handle.set_menu(bar)?;
    let app = app.clone();
    handle.on_menu_event(move |_, event| {
        choose(&app, event.id().as_ref()).unwrap_or_else(|error| app.complain(&format!("{error:#}")))
    });
    Ok(())
}
