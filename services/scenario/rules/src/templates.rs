//! Managers' templates, in MiniJinja. Only an email's HTML is escaped, and a value is never interpreted.

use std::collections::BTreeMap;

use proto::scenario::{FieldKind, NodeData};

use crate::{
    Facts, Fields, Kind, TemplateExecutor, TemplateJob,
    condition::kind_of,
    template_job::{FieldValue, TemplateContext},
};

const RENDERED_MAX_BYTES: usize = 256 * 1_024;

/// A message's text.
#[derive(Default)]
pub struct Letter {
    pub subject: String,
    pub body: String,
    pub html: String,
}

impl Letter {
    /// A marketing email gets the link at its end, unless its template has a place for that.
    pub(crate) fn write(
        kind: Kind,
        node: &NodeData,
        facts: Facts,
        link: &str,
        executor: TemplateExecutor,
    ) -> Result<Self, String> {
        let is_marketing_email = kind.is_marketing_email(node);
        let link = if is_marketing_email { link } else { "" };
        let context = TemplateContext {
            event: parse_fields("event", facts.event),
            member: parse_fields("member", facts.member),
            unsubscribe_url: link.to_owned(),
        };
        let mut letter = Self::default();
        for (name, source) in parts(kind, node) {
            let (text, footer) = match name {
                "subject" => (&mut letter.subject, ""),
                "body" => (&mut letter.body, "\n\nUnsubscribe: {{ unsubscribe_url }}\n"),
                _ => {
                    (&mut letter.html, "\n<p><a href=\"{{ unsubscribe_url }}\">Unsubscribe</a></p>")
                }
            };
            let render = |source: &str| {
                let (part, source) = (name.to_owned(), source.to_owned());
                executor(&TemplateJob::Render { part, source, context: context.clone() })
            };
            *text = render(source)?;
            if is_marketing_email && !text.replace("&#x2f;", "/").contains(link) {
                *text += &render(footer)?;
            }
            if text.len() > RENDERED_MAX_BYTES {
                return Err(format!("the rendered {name} exceeds {RENDERED_MAX_BYTES} bytes"));
            }
        }
        let words = letter.subject.split(|c: char| c.is_whitespace() || c.is_control());
        letter.subject = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        Ok(letter)
    }
}

/// The templates of a send, by the name of their setting.
pub(crate) fn parts(kind: Kind, node: &NodeData) -> Vec<(&'static str, &str)> {
    let mut parts = vec![("body", &*node.body)];
    if kind != Kind::SendSms {
        parts.push(("subject", &node.subject));
    }
    if kind == Kind::SendEmail && !node.html.trim().is_empty() {
        parts.push(("html", &node.html));
    }
    parts
}

/// A decimal stays text, so that 19.90 keeps its zero.
fn parse_fields(owner: &str, fields: &Fields) -> BTreeMap<String, FieldValue> {
    let values = fields.iter().map(|(name, text)| {
        let value = match kind_of(&format!("{owner}.{name}")) {
            Some(FieldKind::Integer) => FieldValue::Integer(text.parse().unwrap_or_default()),
            Some(FieldKind::Boolean) => FieldValue::Boolean(text == "true"),
            _ => FieldValue::Text(text.clone()),
        };
        (name.clone(), value)
    });
    values.collect()
}
