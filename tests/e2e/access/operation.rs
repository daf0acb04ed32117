//! A route of the API, as its OpenAPI document describes it.

use redstone_tests::{Api, Value, http::Response, json};

pub struct Operation {
    pub id: String,
    pub method: String,
    pub path: String,
    pub schema: Value,
}

impl Operation {
    pub fn all(api: &Api) -> Vec<Self> {
        let document = api.get("/openapi.json").ok();
        let mut all = Vec::new();
        for (path, methods) in document["paths"].as_object().unwrap() {
            for (method, schema) in methods.as_object().unwrap() {
                all.push(Self {
                    id: schema["operationId"].as_str().unwrap().into(),
                    method: method.to_uppercase(),
                    path: path.strip_prefix("/api/v1").unwrap().into(),
                    schema: schema.clone(),
                });
            }
        }
        assert!(all.len() > 50);
        all
    }

    pub fn is_about_a_project(&self) -> bool {
        self.path.contains("{project}") || self.path.contains("{task}")
    }

    pub fn takes(&self, field: &str) -> bool {
        let body = &self.schema["requestBody"]["content"]["application/json"]["schema"];
        let mut parameters = self.schema["parameters"].as_array().into_iter().flatten();
        body["properties"].get(field).is_some() || parameters.any(|one| one["name"] == field)
    }

    /// Fills in each parameter and field for which `values` has a value.
    pub fn call(&self, api: &Api, values: &Value) -> Response {
        let (mut path, mut query) = (self.path.clone(), String::new());
        for parameter in self.schema["parameters"].as_array().into_iter().flatten() {
            let name = parameter["name"].as_str().unwrap();
            match (parameter["in"].as_str(), values[name].as_str()) {
                (Some("path"), value) => {
                    path = path.replace(&format!("{{{name}}}"), value.unwrap_or("x"))
                }
                (_, Some(value)) => query += &format!("&{name}={value}"),
                _ if values[name] == true => query += &format!("&{name}=true"),
                _ => {}
            }
        }
        let fields =
            &self.schema["requestBody"]["content"]["application/json"]["schema"]["properties"];
        let mut body = values.as_object().unwrap().clone();
        body.retain(|name, _| fields.get(name).is_some());
        let body = if self.schema["requestBody"].is_null() {
            String::new()
        } else {
            json!(body).to_string()
        };
        api.send(&self.method, &(path + &query.replacen('&', "?", 1)), body)
    }
}
