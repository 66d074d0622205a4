//! Everything that a key can be bound to by name, with its default keys and its title in the help and the palette.
//!
//! To add one, add a row here and an arm in `ui::actions` or `ui::copy`.

use strum::{Display, EnumIter, EnumString, VariantNames};

use super::deserialize_by_name;

macro_rules! commands {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $keys:literal $title:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString, VariantNames)]
        #[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub fn title(self) -> &'static str {
                match self { $(Self::$variant => $title),+ }
            }

            pub fn default_keys(self) -> impl Iterator<Item = &'static str> {
                match self { $(Self::$variant => $keys),+ }.split_whitespace()
            }
        }
    };
}

commands! {
    /// The default keys follow the prefix.
    Command {
        NextAgent          "a"       "Go to the agent or request that has waited longest",
        Peek               "v"       "Peek at an agent and reply, without leaving the pane",
        Agents             "A"       "List the agents",
        Approve            "y"       "Say yes, once, to the request on the screen",
        Deny               "D"       "Say no to the request on the screen",
        Approvals          "Q"       "Open the queue of requests",
        Card               "Enter"   "Turn to the card that a plugin is offering",
        Grants             "G"       "Grants: what plugins may do, and remembered answers",
        Audit              "V"       "View the audit log",
        SplitRight         "% |"     "Split right",
        SplitDown          "\" -"    "Split down",
        NewTab             "c"       "New tab",
        NewWorkspace       "N"       "New workspace",
        Find               "f"       "Find a pane",
        Tree               "w"       "Choose a workspace, tab or pane",
        Palette            ":"       "Command palette",
        Help               "?"       "Help",
        Detach             "d"       "Detach",
        Zoom               "z"       "Zoom the pane",
        Floating           "F"       "Show or hide the floating pane",
        Sidebar            "b"       "Show or hide the sidebar",
        CopyMode           "["       "Copy mode",
        ScrollUp           "PageUp"  "Copy mode, one page up",
        Search             "/"       "Search the history",
        EditHistory        "e"       "Open the history in your editor",
        CopyOutput         "Y"       "Copy the last command's output",
        Paste              "]"       "Paste what was last copied",
        Buffers            "= #"     "Choose a paste buffer",
        ClearHistory       ""        "Clear the pane's history",
        ClosePane          "x"       "Close the pane",
        CloseTab           "&"       "Close the tab",
        CloseWorkspace     "X"       "Close the workspace",
        Rerun              "R"       "Run the pane's command again",
        RenamePane         "P"       "Rename the pane",
        RenameTab          ","       "Rename the tab",
        RenameWorkspace    "$"       "Rename the workspace",
        NextTab            "n C-n"   "Next tab",
        PreviousTab        "p C-p"   "Previous tab",
        LastTab            "l"       "Last tab",
        MoveTab            "."       "Move the tab to a position or workspace",
        NextWorkspace      ")"       "Next workspace",
        PreviousWorkspace  "("       "Previous workspace",
        Sessions           "s"       "Switch session",
        NextPane           "o"       "Next pane",
        PreviousPane       "O"       "Previous pane",
        LastPane           ";"       "Last pane",
        PaneNumbers        "q"       "Jump to a pane by number",
        FocusLeft          "Left"    "Focus the pane on the left",
        FocusRight         "Right"   "Focus the pane on the right",
        FocusUp            "Up"      "Focus the pane above",
        FocusDown          "Down"    "Focus the pane below",
        NudgeLeft          "C-Left"  "Resize left by one cell",
        NudgeRight         "C-Right" "Resize right by one cell",
        NudgeUp            "C-Up"    "Resize up by one cell",
        NudgeDown          "C-Down"  "Resize down by one cell",
        ResizeLeft         "M-Left"  "Resize left by five cells",
        ResizeRight        "M-Right" "Resize right by five cells",
        ResizeUp           "M-Up"    "Resize up by five cells",
        ResizeDown         "M-Down"  "Resize down by five cells",
        SwapPrevious       "{"       "Swap with the previous pane",
        SwapNext           "}"       "Swap with the next pane",
        BreakPane          "!"       "Move the pane to a new tab",
        MovePane           "@"       "Move the pane to another tab",
        NextLayout         "Space"   "Next layout",
        EvenHorizontal     "M-1"     "Layout: even columns",
        EvenVertical       "M-2"     "Layout: even rows",
        MainHorizontal     "M-3"     "Layout: main pane on top",
        MainVertical       "M-4"     "Layout: main pane on the left",
        Tiled              "M-5"     "Layout: tiled",
        Synchronize        "S"       "Type in all of the tab's panes at once, or stop",
        Lock               "C-g"     "Lock the keys: send every key to the pane",
        Messages           "~"       "Show problems and recent notices",
        Redraw             "r"       "Redraw the screen",
        SendPrefix         ""        "Send the prefix key to the pane",
        None               ""        "Do nothing",
    }
}

impl Command {
    /// Lets the palette find it for someone who types what they would in tmux.
    pub fn tmux_name(self) -> Option<&'static str> {
        Some(match self {
            Self::SplitRight => "split-window -h",
            Self::SplitDown => "split-window -v",
            Self::NewTab => "new-window",
            Self::Find => "find-window",
            Self::Tree => "choose-tree",
            Self::Help => "list-keys",
            Self::Detach => "detach-client",
            Self::Zoom => "resize-pane -Z",
            Self::Paste => "paste-buffer",
            Self::Buffers => "choose-buffer",
            Self::ClosePane => "kill-pane",
            Self::CloseTab => "kill-window",
            Self::Rerun => "respawn-pane",
            Self::RenameTab => "rename-window",
            Self::NextTab => "next-window",
            Self::PreviousTab => "previous-window",
            Self::LastTab => "last-window",
            Self::MoveTab => "move-window",
            Self::Sessions => "switch-client",
            Self::PaneNumbers => "display-panes",
            Self::SwapNext => "swap-pane",
            Self::MovePane => "join-pane",
            Self::NextLayout => "select-layout",
            Self::Synchronize => "synchronize-panes",
            Self::Messages => "show-messages",
            Self::Redraw => "refresh-client",
            _ => return None,
        })
    }
}

commands! {
    /// What keys do in copy mode.
    CopyCommand {
        Left               "h Left"            "Left",
        Down               "j Down"            "Down",
        Up                 "k Up"              "Up",
        Right              "l Right"           "Right",
        NextWord           "w"                 "Next word",
        PreviousWord       "b"                 "Previous word",
        WordEnd            "e"                 "End of the word",
        NextBigWord        "W"                 "Next word, by spaces",
        PreviousBigWord    "B"                 "Previous word, by spaces",
        BigWordEnd         "E"                 "End of the word, by spaces",
        LineStart          "0 Home"            "Start of the line",
        FirstCharacter     "^"                 "First character of the line",
        LineEnd            "$ End"             "End of the line",
        FindForward        "f"                 "To a character",
        FindBackward       "F"                 "Back to a character",
        TillForward        "t"                 "To just before a character",
        TillBackward       "T"                 "Back to just after a character",
        FindAgain          ";"                 "Repeat the last f, F, t or T",
        FindReverse        ","                 "Repeat it the other way",
        MatchingBracket    "%"                 "Matching bracket",
        PreviousParagraph  "{"                 "Previous blank line",
        NextParagraph      "}"                 "Next blank line",
        PreviousPrompt     "["                 "Previous prompt",
        NextPrompt         "]"                 "Next prompt",
        Top                "g"                 "Top of the history",
        Bottom             "G"                 "Bottom",
        ScreenTop          "H"                 "Top of the view",
        ScreenMiddle       "M"                 "Middle of the view",
        ScreenBottom       "L"                 "Bottom of the view",
        ScrollUp           "C-y"               "Scroll up a line",
        ScrollDown         "C-e"               "Scroll down a line",
        HalfPageUp         "C-u"               "Half a page up",
        HalfPageDown       "C-d"               "Half a page down",
        PageUp             "PageUp C-b"        "A page up",
        PageDown           "PageDown C-f"      "A page down",
        SearchForward      "/"                 "Search down",
        SearchBackward     "?"                 "Search up",
        NextMatch          "n"                 "Next match",
        PreviousMatch      "N"                 "Previous match",
        WordForward        "*"                 "Search down for this word",
        WordBackward       "#"                 "Search up for this word",
        Select             "v Space"           "Select",
        SelectLines        "V"                 "Select lines",
        SelectRectangle    "C-v"               "Select a rectangle",
        OtherEnd           "o"                 "Other end of the selection",
        Copy               "y Enter"           "Copy the selection or line, and leave",
        OpenLink           "x"                 "Open the link under the cursor",
        Cancel             "Escape"            "Drop the selection, or leave",
        Leave              "q C-c"             "Leave",
        None               ""                  "Do nothing",
    }
}

deserialize_by_name!(CopyCommand);
