//! REST in few words.

use serde_json::Value;

use super::Mesh;

impl Mesh {
    /// The reply to a call that must succeed. A route is like `POST members/ann/enroll`.
    pub async fn ok(&self, route: &str, body: Value) -> Value {
        let (status, reply) = self.call(route, body).await;
        assert_eq!(status, 200, "{route}: {reply}");
        reply
    }

    pub async fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), Value::Null).await
    }

    /// The reason of a call's error, or "OK".
    pub async fn reason(&self, route: &str, body: Value) -> String {
        let (status, reply) = self.call(route, body).await;
        if status == 200 { "OK" } else { reply["details"][0]["reason"].as_str().unwrap() }
            .to_owned()
    }

    pub async fn change_rules(&self, change: Value) -> Value {
        self.ok("PATCH programme", change).await["programme"].take()
    }

    pub async fn call(&self, route: &str, body: Value) -> (u16, Value) {
        let (method, path) = route.split_once(' ').unwrap();
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.rest(method, &format!("/api/{path}"), &body).await
    }
}

/// Whether `real` has all that is `shown`. A `…` in a string stands for the rest of it.
pub fn is_part_of(shown: &Value, real: &Value) -> bool {
    match (shown, real) {
        (Value::Object(shown), real) => {
            shown.iter().all(|(name, value)| is_part_of(value, &real[name]))
        }
        (Value::Array(shown), Value::Array(real)) => {
            shown.len() == real.len()
                && shown.iter().zip(real).all(|(shown, real)| is_part_of(shown, real))
        }
        (Value::String(shown), Value::String(real)) => {
            shown.strip_suffix('…').map_or(shown == real, |start| real.starts_with(start))
        }
        _ => shown == real,
    }
}

#[track_caller]
pub fn assert_has(real: &Value, shown: Value) {
    assert!(is_part_of(&shown, real), "expected {shown:#}\nin {real:#}");
}
