//! A session's modes, models and config options, as one kind of thing.

use agent_client_protocol_schema::v1::{
    SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOptions, SessionModeState,
};
use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Mode,
    Model,
    Other,
}

/// Which request changes it.
#[derive(Clone, PartialEq)]
pub enum Route {
    Select(String),
    Switch(String),
    SetMode,
    /// Dropped from the protocol, and still all that Gemini has.
    SetModel,
}

#[derive(Clone)]
pub struct Choice {
    pub value: String,
    pub name: String,
    pub detail: String,
}

#[derive(Clone)]
pub struct Control {
    pub name: String,
    pub role: Role,
    pub route: Route,
    pub choices: Vec<Choice>,
    pub current: String,
}

impl Control {
    /// By value or by name.
    pub fn find(&self, word: &str) -> Option<&Choice> {
        let loosely = |it: &&Choice| it.value.eq_ignore_ascii_case(word) || it.name.eq_ignore_ascii_case(word);
        self.choices.iter().find(|choice| choice.value == word).or_else(|| self.choices.iter().find(loosely))
    }

    pub fn current_name(&self) -> &str {
        self.find(&self.current).map_or(&self.current, |choice| &choice.name)
    }
}

#[derive(Default)]
pub struct Controls(pub Vec<Control>);

impl Controls {
    /// Config options take the place of `modes` and `models` where an agent sends both.
    pub fn new(options: Vec<SessionConfigOption>, modes: Option<SessionModeState>, models: &Value) -> Self {
        let modes = modes.map(|modes| Control {
            name: "Mode".into(),
            role: Role::Mode,
            route: Route::SetMode,
            current: modes.current_mode_id.to_string(),
            choices: modes.available_modes.into_iter().map(|it| choice(it.id, it.name, it.description)).collect(),
        });
        let word = |value: &Value| value.as_str().map(String::from);
        let model = |it: &Value| Some(choice(word(&it["modelId"])?, word(&it["name"])?, word(&it["description"])));
        let models = models["availableModels"].as_array().map(|all| Control {
            name: "Model".into(),
            role: Role::Model,
            route: Route::SetModel,
            current: word(&models["currentModelId"]).unwrap_or_default(),
            choices: all.iter().filter_map(model).collect(),
        });
        let mut controls = Self(modes.into_iter().chain(models).collect());
        controls.set_options(options);
        controls
    }

    pub fn set_options(&mut self, options: Vec<SessionConfigOption>) {
        let options: Vec<Control> = options.into_iter().filter_map(from_option).collect();
        self.0.retain(|old| {
            matches!(old.route, Route::SetMode | Route::SetModel) && options.iter().all(|new| new.role != old.role)
        });
        self.0.extend(options);
    }

    pub fn get(&self, role: Role) -> Option<&Control> {
        self.0.iter().find(|control| control.role == role)
    }

    pub fn note(&mut self, which: impl Fn(&Control) -> bool, value: &str) {
        self.0.iter_mut().filter(|control| which(control)).for_each(|control| control.current = value.into());
    }
}

fn choice(value: impl ToString, name: String, detail: Option<String>) -> Choice {
    Choice { value: value.to_string(), name, detail: detail.unwrap_or_default() }
}

fn from_option(SessionConfigOption { id, name, category, kind, .. }: SessionConfigOption) -> Option<Control> {
    let role = match category {
        Some(SessionConfigOptionCategory::Mode) => Role::Mode,
        Some(SessionConfigOptionCategory::Model) => Role::Model,
        _ => Role::Other,
    };
    let (route, current, choices) = match kind {
        SessionConfigKind::Boolean(switch) => {
            let choices = vec![choice(true, "On".into(), None), choice(false, "Off".into(), None)];
            (Route::Switch(id.to_string()), switch.current_value.to_string(), choices)
        }
        SessionConfigKind::Select(select) => {
            let options = match select.options {
                SessionConfigSelectOptions::Ungrouped(options) => options,
                SessionConfigSelectOptions::Grouped(groups) => groups.into_iter().flat_map(|it| it.options).collect(),
                _ => return None,
            };
            let choices = options.into_iter().map(|it| choice(it.value, it.name, it.description)).collect();
            (Route::Select(id.to_string()), select.current_value.to_string(), choices)
        }
        _ => return None,
    };
    Some(Control { name, role, route, choices, current })
}
