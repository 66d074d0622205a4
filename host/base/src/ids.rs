//! The ids of panes, tabs and the like.

/// Defines each name as a distinct kind of id.
#[macro_export]
macro_rules! numbered {
    ($($name:ident),+) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub struct $name(pub u32);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        /// It also takes the signs that tmux puts before its ids.
        impl std::str::FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.trim().trim_start_matches(['%', '@']).parse().map(Self).map_err(|_| "an id is a whole number")
            }
        }
    )+};
}
