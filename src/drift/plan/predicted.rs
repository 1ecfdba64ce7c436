//! Turns a plan into what its apply will write.

use crate::drift::declared::{Document, Home, ResourceAction};

impl Document {
    /// Returns the plan with its predictions in place of its unknown values. `home` is the account
    /// of the resources for which the plan shows none.
    pub(crate) fn as_predicted(&self, home: &Home) -> Self {
        let in_account =
            serde_json::to_string(self).ok().filter(|_| home.is_known()).and_then(|text| {
                serde_json::from_str(&text.replace(&Home::default().to_string(), &home.to_string()))
                    .ok()
            });
        let mut plan =
            Self { name: self.name.clone(), ..in_account.unwrap_or_else(|| self.clone()) };
        for resource in &mut plan.resources {
            if let ResourceAction::Create { after }
            | ResourceAction::Update { after, .. }
            | ResourceAction::Replace { after, .. } = &mut resource.change
                && let Some(predicted) = resource.predicted.take()
            {
                *after = predicted;
            }
        }
        plan
    }
}
