//! The parameters of the methods that open and change panes, tabs and workspaces.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{ArgAction, ArgGroup, Args};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use lockpane_session::{Direction, PaneId, Preset, TabId, WorkspaceId};
use lockpane_system::config::parse_name;
use lockpane_term::Size;

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OnPane {
    /// The pane [default: the caller's, or else the focused one]
    #[arg(short = 't', long = "target", value_name = "ID")]
    pub pane: Option<PaneId>,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OnTab {
    /// The tab's id from `list-tabs`, not its number in the status line [default: the caller's, or else the one shown]
    #[arg(short = 't', long = "target", value_name = "ID")]
    pub tab: Option<TabId>,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OnWorkspace {
    /// The workspace [default: the caller's, or else the one shown]
    #[arg(short = 't', long = "target", value_name = "ID")]
    pub workspace: Option<WorkspaceId>,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[command(mut_arg("size", |size| size.help("The room that tabs have until a client attaches [default: 120x40]")))]
pub struct Start {
    /// Open this layout file, or the one of this name in the config folder's `layouts`
    #[arg(long, value_name = "FILE|NAME", conflicts_with = "command")]
    pub layout: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub open: Open,
    /// Answer only once every plugin has started or failed. A script needs that, and a person should not wait for it.
    #[arg(skip = true)]
    pub wait_for_plugins: bool,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Open {
    /// The folder to start in [default: the current one]
    #[arg(short = 'c', long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// A name for it
    #[arg(short = 'n', long)]
    pub name: Option<String>,
    /// Pin the pane to this size
    #[arg(long, value_name = "COLSxROWS", value_parser = parse_size)]
    pub size: Option<Size>,
    /// Add to its environment
    #[arg(short = 'e', long = "env", value_name = "NAME=VALUE", value_parser = parse_assignment)]
    #[serde(with = "pairs_as_object")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub env: Vec<(String, String)>,
    /// Leave the focus where it is
    #[arg(short = 'd', long)]
    pub no_focus: bool,
    /// Keep the pane open even if the command succeeds
    #[arg(long)]
    pub keep: bool,
    /// Let it write only to its project, hide your home folder and secrets, and ask before it reaches a host
    #[arg(long)]
    pub confine: bool,
    /// Let a confined pane write here too; can be repeated
    #[arg(long, value_name = "PATH")]
    pub writable: Vec<PathBuf>,
    /// Let a confined pane read this too, though it is in your home folder; can be repeated
    #[arg(long, value_name = "PATH")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub readable: Vec<PathBuf>,
    /// Let a confined pane reach this host with no question; can be repeated
    #[arg(long, value_name = "HOST[:PORT]")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<String>,
    /// Let this machine reach a server inside on this port; can be repeated
    #[arg(long, value_name = "PORT")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub publish: Vec<u16>,
    /// Run this, without a shell, in place of your shell
    #[arg(last = true, value_name = "CMD")]
    pub command: Vec<String>,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[command(group(ArgGroup::new("where").args(["horizontal", "vertical", "side", "floating"])))]
pub struct Split {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnPane,
    /// To the right
    #[arg(short = 'h')]
    pub horizontal: bool,
    /// Below
    #[arg(short = 'v')]
    pub vertical: bool,
    /// On this side [default: across the pane's longer dimension]
    #[arg(long, value_name = "left|right|up|down", value_parser = parse_name::<Direction>)]
    pub side: Option<Direction>,
    /// Over the tab
    #[arg(long)]
    pub floating: bool,
    /// The new pane's share of the room [default: 50]
    #[arg(short = 'p', long, value_parser = clap::value_parser!(u8).range(1..100))]
    pub percent: Option<u8>,
    #[command(flatten)]
    #[serde(flatten)]
    pub open: Open,
    /// Print help
    #[arg(long, action = ArgAction::Help)]
    #[serde(skip)]
    help: Option<bool>,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OpenLayout {
    /// A file, or the name of one in the config folder's `layouts`
    #[arg(value_name = "FILE|NAME")]
    pub layout: String,
    /// What its folders are relative to [default: the current one]
    #[arg(short = 'c', long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// Leave the focus where it is
    #[arg(short = 'd', long)]
    pub no_focus: bool,
    /// Confine every pane in it
    #[arg(long)]
    pub confine: bool,
    /// Let its confined panes write here too; can be repeated
    #[arg(long, value_name = "PATH")]
    pub writable: Vec<PathBuf>,
    /// Let its confined panes read this too, though it is in your home folder; can be repeated
    #[arg(long, value_name = "PATH")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub readable: Vec<PathBuf>,
    /// Let its confined panes reach this host with no question; can be repeated
    #[arg(long, value_name = "HOST[:PORT]")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<String>,
    /// Let this machine reach a server inside on this port; can be repeated
    #[arg(long, value_name = "PORT")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub publish: Vec<u16>,
    /// The file's text, in place of having the server read it. A confined caller must give this.
    #[arg(skip)]
    pub text: Option<String>,
    /// What `start` was told to add to each pane's environment.
    #[arg(skip)]
    #[serde(skip)]
    pub env: Vec<(String, String)>,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SendKeys {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnPane,
    /// Send every word as text, even one that names a key
    #[arg(short = 'l', long)]
    pub literal: bool,
    /// Send the words as a paste, bracketed if the program asked for that
    #[arg(long)]
    pub paste: bool,
    /// tmux's key names, such as Enter, C-c and S-Enter; other words are text
    #[arg(value_name = "KEY", required = true, allow_negative_numbers = true)]
    pub keys: Vec<String>,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[command(group(ArgGroup::new("how").required(true).multiple(true).args(["left", "right", "up", "down", "cols", "rows", "size", "unpin", "zoom"])))]
#[command(group(ArgGroup::new("one").args(["left", "right", "up", "down", "size", "unpin", "zoom"]).conflicts_with_all(["cols", "rows"])))]
pub struct ResizePane {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnPane,
    /// Move its edge left
    #[arg(short = 'L', long, value_name = "CELLS", num_args = 0..=1, default_missing_value = "1")]
    pub left: Option<u16>,
    /// Move its edge right
    #[arg(short = 'R', long, value_name = "CELLS", num_args = 0..=1, default_missing_value = "1")]
    pub right: Option<u16>,
    /// Move its edge up
    #[arg(short = 'U', long, value_name = "CELLS", num_args = 0..=1, default_missing_value = "1")]
    pub up: Option<u16>,
    /// Move its edge down
    #[arg(short = 'D', long, value_name = "CELLS", num_args = 0..=1, default_missing_value = "1")]
    pub down: Option<u16>,
    /// Make it this wide, pinning it if the layout cannot
    #[arg(short = 'x', long)]
    pub cols: Option<u16>,
    /// Make it this tall, pinning it if the layout cannot
    #[arg(short = 'y', long)]
    pub rows: Option<u16>,
    /// Pin it to this size
    #[arg(long, value_name = "COLSxROWS", value_parser = parse_size)]
    pub size: Option<Size>,
    /// Let it follow the layout again
    #[arg(long)]
    pub unpin: bool,
    /// Have it fill its tab, or stop doing so
    #[arg(short = 'Z', long)]
    pub zoom: bool,
}

#[derive(Debug, Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RenamePane {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnPane,
    pub name: String,
}

#[derive(Debug, Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SwapPane {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnPane,
    /// The other pane
    #[arg(value_name = "ID")]
    pub with: PaneId,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MovePane {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnPane,
    /// Put it beside this pane [default: in a new tab]
    #[arg(long, value_name = "ID")]
    pub beside: Option<PaneId>,
    /// On this side of that pane
    #[arg(long, value_name = "left|right|up|down", requires = "beside", value_parser = parse_name::<Direction>)]
    pub side: Option<Direction>,
    /// Put it in a new workspace
    #[arg(long, conflicts_with = "beside")]
    pub new_workspace: bool,
}

#[derive(Debug, Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RenameTab {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnTab,
    pub name: String,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MoveTab {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnTab,
    /// Its new workspace [default: the same]
    #[arg(long, value_name = "ID")]
    pub workspace: Option<WorkspaceId>,
    /// Its new place, from 1 [default: last]
    #[arg(long)]
    pub position: Option<usize>,
}

#[derive(Debug, Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SelectLayout {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnTab,
    /// even-horizontal, even-vertical, main-horizontal, main-vertical or tiled
    #[arg(value_parser = parse_name::<Preset>)]
    pub preset: Preset,
}

#[derive(Debug, Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RenameWorkspace {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnWorkspace,
    pub name: String,
}

fn parse_size(text: &str) -> Result<Size, &'static str> {
    let parse =
        |(cols, rows): (&str, &str)| Some(Size { cols: cols.trim().parse().ok()?, rows: rows.trim().parse().ok()? });
    let size = text.split_once(['x', 'X', '×']).and_then(parse);
    size.filter(|size| size.cols > 0 && size.rows > 0).ok_or("write a size as columns and rows, such as 120x40")
}

fn parse_assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// The command line gathers pairs; JSON has an object.
mod pairs_as_object {
    use super::*;

    pub fn serialize<S: serde::Serializer>(pairs: &[(String, String)], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(pairs.iter().cloned())
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<(String, String)>, D::Error> {
        Ok(BTreeMap::<String, String>::deserialize(deserializer)?.into_iter().collect())
    }
}
