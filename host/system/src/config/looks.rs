//! The `[ui]` and `[theme]` tables.

use ratatui::style::Color;
use serde::{Deserialize, Deserializer, de};
use strum::{EnumString, VariantNames};

use super::{between, deserialize_by_name};

/// The narrowest sidebar still fits the longest state's word and its age.
pub const MIN_SIDEBAR_WIDTH: u64 = 24;
pub const MAX_SIDEBAR_WIDTH: u64 = 80;

/// The keys that detach wait too, so the wait has to end.
const MAX_PLUGIN_WAIT_MS: u64 = 10_000;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct UiConfig {
    pub sidebar: SidebarMode,
    #[serde(deserialize_with = "between::<_, MIN_SIDEBAR_WIDTH, MAX_SIDEBAR_WIDTH>")]
    pub sidebar_width: u64,
    pub mouse: bool,
    /// Key hints in the status line, and after a pause that follows the prefix.
    pub hints: bool,
    pub notify: Vec<Channel>,
    /// Whether programs in panes may set the clipboard.
    pub pane_clipboard: bool,
    /// How long input waits for a plugin that has been given a key or an action.
    #[serde(deserialize_with = "between::<_, 10, MAX_PLUGIN_WAIT_MS>")]
    pub plugin_wait_ms: u64,
    pub colors: Depth,
}

impl Default for UiConfig {
    fn default() -> Self {
        Self {
            sidebar: SidebarMode::Auto,
            sidebar_width: 30,
            mouse: true,
            hints: true,
            notify: vec![Channel::Toast, Channel::Desktop],
            pane_clipboard: true,
            plugin_wait_ms: 200,
            colors: Depth::Auto,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum SidebarMode {
    /// Shown if the terminal is wide enough.
    Auto,
    Shown,
    Hidden,
}

/// A way to tell the person about a pane that is out of sight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Channel {
    Toast,
    Bell,
    /// The outer terminal's own notification, while its window is not focused.
    Desktop,
}

/// How many colours the outer terminal has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Depth {
    Auto,
    Truecolor,
    #[strum(serialize = "256")]
    Indexed,
    #[strum(serialize = "16")]
    Basic,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum ThemeName {
    /// Dark or light, following the outer terminal's background.
    #[default]
    Auto,
    Dark,
    Light,
    /// Only the terminal's own palette.
    Terminal,
    Mono,
}

deserialize_by_name!(SidebarMode, Channel, Depth, ThemeName);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ThemeConfig {
    pub name: ThemeName,
    pub accent: Option<Paint>,
    pub muted: Option<Paint>,
    pub border: Option<Paint>,
    pub surface: Option<Paint>,
    pub selection: Option<Paint>,
    pub attention: Option<Paint>,
    pub error: Option<Paint>,
    pub success: Option<Paint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Paint(pub Color);

impl<'de> Deserialize<'de> for Paint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = String::deserialize(deserializer)?;
        written.trim().parse().map(Self).map_err(|_| {
            de::Error::custom(format!("`{written}` is not a colour; write \"#rrggbb\", \"0\" to \"255\" or a name"))
        })
    }
}
