//! Describes the REST routes in OpenAPI 3.1, as the gateway transcodes them.

mod schemas;

use prost_reflect::{DynamicMessage, FieldDescriptor, MessageDescriptor, MethodDescriptor};
use serde_json::{Value, json};

use self::schemas::Schemas;
use crate::descriptors::{self, comment};

/// `base.json`, which has what the contracts do not say, with every public method added.
pub fn document() -> Value {
    let mut document: Value = serde_json::from_str(include_str!("base.json")).expect("it is JSON");
    let services = descriptors::pool().services();
    let methods = services.flat_map(|service| service.methods().collect::<Vec<_>>());
    let public: Vec<_> = methods
        .filter_map(|method| descriptors::http_rule(&method).map(|rule| (method, rule)))
        .collect();

    let mut schemas = Schemas::new(
        document["components"]["schemas"].take(),
        public.iter().map(|(method, _)| method.input()),
    );
    let mut tags = Vec::new();
    for (method, rule) in &public {
        let service = method.parent_service();
        let about = comment(&service.parent_file(), service.path());
        tags.push(json!({ "name": service.name(), "description": about }));

        let more = rule.get_field_by_name("additional_bindings").expect("an HttpRule has them");
        let more = more.as_list().into_iter().flatten().filter_map(|rule| rule.as_message());
        for (number, rule) in [rule].into_iter().chain(more).enumerate() {
            let route = Route::new(rule);
            let mut id = format!("{}_{}", service.name(), method.name());
            if number > 0 {
                id += &format!("_{}", route.verb);
            }
            document["paths"][flatten(&route.path)][&route.verb] =
                route.operation(id, method, &mut schemas);
        }
    }
    tags.dedup();
    document["tags"] = tags.into();
    document["components"]["schemas"] = schemas.described;
    document
}

struct Route {
    verb: String,
    path: String,
    /// The field that the body gives, `*` for all, or empty.
    body: String,
}

impl Route {
    fn new(rule: &DynamicMessage) -> Self {
        let verb = ["get", "post", "put", "patch", "delete"]
            .into_iter()
            .find(|verb| rule.has_field_by_name(verb))
            .expect("a rule has a usual verb");
        let [path, body] = [verb, "body"].map(|name| descriptors::rule_part(rule, name));
        Self { verb: verb.to_owned(), path, body }
    }

    fn operation(&self, id: String, method: &MethodDescriptor, schemas: &mut Schemas) -> Value {
        let (request, reply) = (method.input(), method.output());
        let in_path: Vec<_> = self.path.split(['{', '}']).skip(1).step_by(2).collect();
        let unbound: Vec<_> = request
            .fields()
            .filter(|field| !in_path.contains(&field.name()) && field.name() != self.body)
            .collect();

        let mut parameters = Vec::new();
        for variable in &in_path {
            let field = field_at(&request, variable).expect("a path names fields of its request");
            parameters.push(parameter(schemas.field(&field), &flatten(variable), "path"));
        }
        for field in unbound.iter().filter(|_| self.body != "*") {
            parameters.push(parameter(schemas.field(field), field.name(), "query"));
        }

        let mut about_reply = comment(&reply.parent_file(), reply.path());
        if method.is_server_streaming() {
            about_reply += "\n\nThe body is a stream of these, one a line. If it fails, the response is aborted.";
        }
        let mut operation = json!({
            "operationId": id,
            "tags": [method.parent_service().name()],
            "summary": method.name(),
            "description": comment(&method.parent_file(), method.path()),
            "parameters": parameters,
            "responses": {
                "200": { "description": about_reply, "content": content(schemas.message(&reply)) },
                "default": { "$ref": "#/components/responses/Error" },
            },
        });
        let body = match self.body.as_str() {
            "*" if unbound.is_empty() => None,
            "*" if in_path.is_empty() => Some(schemas.message(&request)),
            "*" => Some(schemas.object(&request, &unbound)),
            name => request.get_field_by_name(name).map(|field| schemas.field(&field)),
        };
        if let Some(body) = body {
            operation["requestBody"] = json!({ "content": content(body) });
        }
        operation
    }
}

/// OpenAPI forbids two paths that differ only as `{customer.id}` and `{customer_id}` do.
fn flatten(path: &str) -> String {
    path.replace('.', "_")
}

fn field_at(message: &MessageDescriptor, path: &str) -> Option<FieldDescriptor> {
    match path.split_once('.') {
        Some((first, rest)) => {
            field_at(message.get_field_by_name(first)?.kind().as_message()?, rest)
        }
        None => message.get_field_by_name(path),
    }
}

fn parameter(mut schema: Value, name: &str, place: &str) -> Value {
    let about = schema.as_object_mut().and_then(|schema| schema.remove("description"));
    json!({ "name": name, "in": place, "required": place == "path", "description": about, "schema": schema })
}

fn content(schema: Value) -> Value {
    json!({ "application/json": { "schema": schema } })
}
