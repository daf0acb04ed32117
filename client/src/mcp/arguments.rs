//! The arguments of one MCP call.

use redstone_common::{Error, Result};
use rmcp::model::JsonObject;
use serde_json::Value;

pub struct Arguments(pub JsonObject);

impl Arguments {
    /// Empty if it is absent.
    pub fn optional(&self, name: &str) -> Result<String> {
        match self.0.get(name) {
            None | Some(Value::Null) => Ok(String::new()),
            Some(Value::String(text)) => Ok(text.clone()),
            Some(_) => Err(Error::invalid(format!("`{name}` must be a string"))),
        }
    }

    pub fn required(&self, name: &str) -> Result<String> {
        let text = Some(self.optional(name)?).filter(|text| !text.is_empty());
        text.ok_or_else(|| Error::invalid(format!("`{name}` is required")))
    }
}
