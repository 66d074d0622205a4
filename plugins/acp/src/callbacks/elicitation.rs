//! `elicitation/create`: the agent's own questions, asked one field at a time in the agent pane.

use std::collections::BTreeMap;

use agent_client_protocol_schema::v1::{
    CreateElicitationRequest, CreateElicitationResponse, ElicitationAcceptAction, ElicitationAction,
    ElicitationContentValue as Content, ElicitationMode, ElicitationPropertySchema as Field, ElicitationSchema,
    EnumOption, MultiSelectItems,
};
use serde_json::json;

use super::Answer;
use crate::chat::Chat;
use crate::pane::dialog::{self, Item};
use crate::text::brief;
use crate::transcript::Voice;

pub async fn ask(chat: &Chat, CreateElicitationRequest { mode, message, .. }: CreateElicitationRequest) -> Answer {
    let action = if chat.read().face.was_ever_shown {
        chat.tell(Voice::Agent, &message);
        match mode {
            ElicitationMode::Form(form) => fill(chat, form.requested_schema).await,
            ElicitationMode::Url(link) => visit(chat, &link.url).await,
            _ => None,
        }
    } else {
        let question = brief(&message, 300);
        chat.tell(
            Voice::Warning,
            &format!("The agent's question was declined, as only the agent pane can answer one: {question}"),
        );
        None
    };
    Ok(json!(CreateElicitationResponse::new(action.map_or(ElicitationAction::Decline, ElicitationAction::Accept))))
}

/// The address is shown and never opened: that is for the person to do.
async fn visit(chat: &Chat, url: &str) -> Option<ElicitationAcceptAction> {
    chat.tell(Voice::Verbatim, url);
    let items = vec![Item::new("I will open it", ""), Item::new("Decline", "")];
    let choice = dialog::choose(chat, "The agent wants you to open this address", items, 0).await;
    (choice == Some(0)).then(ElicitationAcceptAction::new)
}

/// `None` if the person leaves it.
async fn fill(chat: &Chat, schema: ElicitationSchema) -> Option<ElicitationAcceptAction> {
    if schema.properties.is_empty() {
        let items = vec![Item::new("Accept", ""), Item::new("Decline", "")];
        dialog::choose(chat, "The agent asks", items, 1).await.filter(|&choice| choice == 0)?;
    }
    let mut content = BTreeMap::new();
    for (key, field) in &schema.properties {
        let is_required = schema.required.iter().flatten().any(|required| required == key);
        content.extend(answer(chat, key, field, is_required).await?.map(|value| (key.clone(), value)));
    }
    Some(ElicitationAcceptAction::new().content(content))
}

/// `Some(None)` is a field that was left empty.
async fn answer(chat: &Chat, key: &str, field: &Field, is_required: bool) -> Option<Option<Content>> {
    let described = json!(field);
    let words = ["title", "description"].into_iter().filter_map(|part| described[part].as_str());
    let title = Some(words.collect::<Vec<_>>().join(": ")).filter(|title| !title.is_empty()).unwrap_or(key.into());
    let options = options_of(field);
    let items =
        || options.iter().map(|it| Item::new(&it.title, it.description.as_deref().unwrap_or_default())).collect();
    match field {
        Field::Boolean(flag) => {
            let items = vec![Item::new("Yes", ""), Item::new("No", "")];
            let choice = dialog::choose(chat, &title, items, usize::from(flag.default == Some(false))).await?;
            Some(Some(Content::Boolean(choice == 0)))
        }
        Field::String(text) if !options.is_empty() => {
            let default = options.iter().position(|option| Some(&option.value) == text.default.as_ref());
            let mut items: Vec<Item> = items();
            items.extend((!is_required).then(|| Item::new("None of these", "")));
            let choice = dialog::choose(chat, &title, items, default.unwrap_or(0)).await?;
            Some(options.get(choice).map(|option| Content::String(option.value.clone())))
        }
        Field::Array(list) => {
            let (least, most) = (list.min_items.unwrap_or(0), list.max_items.unwrap_or(options.len() as u64));
            loop {
                let chosen = dialog::choose_many(chat, &title, items()).await?;
                if (least..=most).contains(&(chosen.len() as u64)) {
                    return Some(Some(Content::StringArray(
                        chosen.iter().map(|&at| options[at].value.clone()).collect(),
                    )));
                }
                chat.tell(Voice::Warning, &format!("Choose from {least} to {most}."));
            }
        }
        _ => {
            let default = &described["default"];
            let mut typed = if default.is_null() {
                String::new()
            } else {
                default.as_str().map_or(default.to_string(), String::from)
            };
            let title = if is_required { title } else { format!("{title} (Enter skips)") };
            loop {
                typed = dialog::enter(chat, &title, &typed).await?;
                match read(field, typed.trim()) {
                    _ if typed.trim().is_empty() && !is_required => return Some(None),
                    Ok(value) => return Some(Some(value)),
                    Err(rule) => chat.tell(Voice::Warning, &rule),
                }
            }
        }
    }
}

fn options_of(field: &Field) -> Vec<EnumOption> {
    let untitled = |values: &[String]| values.iter().map(|value| EnumOption::new(value, value)).collect();
    match field {
        Field::String(text) => {
            text.one_of.clone().unwrap_or_else(|| untitled(text.enum_values.as_deref().unwrap_or_default()))
        }
        Field::Array(list) => match &list.items {
            MultiSelectItems::String(items) => untitled(&items.values),
            MultiSelectItems::Titled(items) => items.options.clone(),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// What was typed, as the field's type, or the rule that it breaks.
fn read(field: &Field, typed: &str) -> Result<Content, String> {
    fn within<T: PartialOrd + ToString>(
        what: &str,
        value: Option<T>,
        least: Option<T>,
        most: Option<T>,
    ) -> Result<T, String> {
        let fits =
            |value: &T| least.as_ref().is_none_or(|it| value >= it) && most.as_ref().is_none_or(|it| value <= it);
        value.filter(fits).ok_or_else(|| {
            let bound = |word, it: &Option<T>| {
                it.as_ref().map(|it| format!(", at {word} {}", it.to_string())).unwrap_or_default()
            };
            format!("Expected {what}{}{}.", bound("least", &least), bound("most", &most))
        })
    }
    match field {
        Field::Integer(it) => {
            within("a whole number", typed.parse().ok(), it.minimum, it.maximum).map(Content::Integer)
        }
        Field::Number(it) => {
            let number = typed.parse().ok().filter(|number: &f64| number.is_finite());
            within("a number", number, it.minimum, it.maximum).map(Content::Number)
        }
        Field::String(it) => {
            let length = Some(typed.chars().count() as u32);
            within("some characters", length, it.min_length.or(Some(1)), it.max_length)
                .map(|_| Content::String(typed.into()))
        }
        _ => Ok(Content::String(typed.into())),
    }
}
