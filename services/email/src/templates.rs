//! The texts in `templates/`. They are plain text, and a variable's value is never interpreted.

use std::collections::HashMap;

use minijinja::{Environment, UndefinedBehavior, syntax::SyntaxConfig, value::Serde};
use proto::error::invalid;
use tonic::Status;

macro_rules! texts {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../templates/", $name, ".txt")))),*] };
}

const LAYOUT: &str = include_str!("../templates/layout.txt");
const TEXTS: [(&str, &str); 8] = texts![
    "welcome",
    "tier_upgrade",
    "spend_completed",
    "spend_failed",
    "left",
    "rejoined",
    "expired",
    "points_expiring"
];

pub struct Templates(Environment<'static>);

impl Templates {
    pub fn new() -> Result<Self, minijinja::Error> {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
        // Debug output would quote the variables, which are personal.
        templates.set_debug(false);
        templates.add_template("layout", LAYOUT)?;
        for (name, text) in TEXTS {
            templates.add_template(name, text)?;
        }
        Ok(Self(templates))
    }

    /// The subject and the body.
    pub fn render(
        &self,
        name: &str,
        variables: &HashMap<String, String>,
    ) -> Result<(String, String), Status> {
        let names = TEXTS.map(|(name, _)| name);
        if !names.contains(&name) {
            return Err(invalid("template", format!("must be one of {}", names.join(", "))));
        }
        let text = self.0.get_template(name).and_then(|template| template.render(Serde(variables)));
        let text = text.map_err(|error| invalid("variables", error))?;
        let (subject, body) = text.split_once('\n').unwrap_or((&text, ""));
        Ok((subject.to_owned(), body.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(name: &str, variables: &[(&str, &str)]) -> Result<(String, String), Status> {
        let variables = variables.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
        Templates::new().unwrap().render(name, &variables)
    }

    #[test]
    fn a_name_stays_text_and_may_be_missing() {
        let (subject, body) = render("welcome", &[("name", "{{ 7*7 }} <b>")]).unwrap();
        assert_eq!(subject, "Welcome to the loyalty programme");
        assert!(body.starts_with("Hello {{ 7*7 }} <b>,\n\nYou are now"), "{body}");
        assert!(render("welcome", &[]).unwrap().1.starts_with("Hello,\n"));
    }

    #[test]
    fn a_missing_value_or_template_is_refused() {
        assert!(render("tier_upgrade", &[]).unwrap_err().message().starts_with("variables:"));
        assert!(render("layout", &[]).unwrap_err().message().starts_with("template:"));
    }
}
