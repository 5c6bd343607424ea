//! Compiles and renders one MiniJinja template.
//!
//! Fuel does not bound the stack depth of the parser, or the cost of comparing, printing and
//! dropping nested values. A service must therefore execute a job in a separate process.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use minijinja::{
    Environment, Template, Value, context,
    machinery::{Instruction, get_compiled_template},
};
use serde::{Deserialize, Serialize};

pub(crate) const UNSUBSCRIBE_URL: &str = "unsubscribe_url";

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    // Debug output would quote the values, which are personal data.
    environment.set_debug(false);
    environment.set_fuel(Some(20_000));
    environment
});

/// The rendered text, which is empty for [`TemplateJob::Check`], or an error message.
pub type TemplateResult = Result<String, String>;

/// Runs [`TemplateJob::execute`], in this process or in another one.
pub type TemplateExecutor<'a> = &'a dyn Fn(&TemplateJob) -> TemplateResult;

#[derive(Serialize, Deserialize)]
pub enum TemplateJob {
    /// Statically checks every branch of `source`, which may read only `fields`.
    Check { source: String, fields: Vec<String> },
    /// Values are HTML-escaped if `part` is `html`.
    Render { part: String, source: String, context: TemplateContext },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TemplateContext {
    pub(crate) event: BTreeMap<String, FieldValue>,
    pub(crate) member: BTreeMap<String, FieldValue>,
    pub(crate) unsubscribe_url: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum FieldValue {
    Integer(i64),
    Boolean(bool),
    Text(String),
}

impl TemplateJob {
    /// A malicious `source` can overflow the stack or run indefinitely.
    pub fn execute(&self) -> TemplateResult {
        match self {
            Self::Check { source, fields } => check_source(source, fields).map(|()| String::new()),
            Self::Render { part, source, context } => {
                let values = context! {
                    event => convert_fields(&context.event),
                    member => convert_fields(&context.member),
                    unsubscribe_url => context.unsubscribe_url.as_str(),
                };
                // The name's extension selects the escaping.
                let rendered = ENVIRONMENT.render_named_str(&format!("a.{part}"), source, values);
                rendered.map_err(|error| error.to_string())
            }
        }
    }
}

fn convert_fields(fields: &BTreeMap<String, FieldValue>) -> Value {
    let values = fields.iter().map(|(name, value)| {
        let value = match value {
            FieldValue::Integer(number) => Value::from(*number),
            FieldValue::Boolean(flag) => Value::from(*flag),
            FieldValue::Text(text) => Value::from(text.as_str()),
        };
        (name.clone(), value)
    });
    values.collect::<BTreeMap<_, _>>().into()
}

fn check_source(source: &str, fields: &[String]) -> Result<(), String> {
    let template = ENVIRONMENT
        .template_from_named_str("template", source)
        .map_err(|error| format!("does not compile: {error}"))?;
    let is_known = |name: &String| {
        fields.contains(name)
            || name == UNSUBSCRIBE_URL
            || ENVIRONMENT.globals().any(|(global, _)| global == name)
    };
    let variables = template.undeclared_variables(true);
    if let Some(unknown) = variables.into_iter().filter(|name| !is_known(name)).min() {
        return Err(format!("uses {unknown}, and can use [{}]", fields.join(", ")));
    }
    let instructions = list_instructions(&template);
    check_filters_and_tests(&instructions)?;
    check_namespaces(&instructions)
}

fn list_instructions<'a, 'source>(
    template: &'a Template<'source, 'source>,
) -> Vec<&'a Instruction<'source>> {
    let compiled = get_compiled_template(template);
    let blocks = compiled.blocks.values().chain([&compiled.instructions]);
    blocks.flat_map(|block| (0..).map_while(|index| block.get(index))).collect()
}

fn check_filters_and_tests(instructions: &[&Instruction]) -> Result<(), String> {
    let state = ENVIRONMENT.empty_state();
    for instruction in instructions {
        match instruction {
            Instruction::ApplyFilter(name, ..) if !minijinja::tests::is_filter(&state, name) => {
                return Err(format!("uses the unknown filter {name}"));
            }
            Instruction::PerformTest(name, ..) if !minijinja::tests::is_test(&state, name) => {
                return Err(format!("uses the unknown test {name}"));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Rejects `{% set a.x = b %}` where `b` is a namespace, which can create a reference cycle.
fn check_namespaces(instructions: &[&Instruction]) -> Result<(), String> {
    use Instruction::{Emit, EmitRaw, GetAttr, Lookup, SetAttr, StoreLocal};

    let namespaces: BTreeSet<_> = (instructions.windows(2))
        .filter_map(|pair| match pair {
            [Lookup(name), SetAttr(_)] => Some(*name),
            _ => None,
        })
        .collect();
    let statements = instructions
        .split_inclusive(|last| matches!(last, Emit | EmitRaw(_) | StoreLocal(_) | SetAttr(_)));
    let assignments = statements.filter(|statement| matches!(statement, [.., SetAttr(_)]));
    for pair in assignments.flat_map(|assignment| assignment.windows(2)) {
        if let [Lookup(name), next] = pair
            && namespaces.contains(name)
            && !matches!(next, GetAttr(_) | SetAttr(_))
        {
            return Err(format!("stores the namespace {name} in a namespace attribute"));
        }
    }
    Ok(())
}
