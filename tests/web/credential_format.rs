//! Pins the kind and the JSON field names of every stored credential. Later releases must read them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::fixture::{PASSWORD, WebFixture};
use crate::oauth_client::{IssuedTokens, OAuthClient, find_redirect_parameter};
use crate::throttling::{exhaust_attempts, solve_challenge};

/// Replaces each scalar in `value` with the name of its JSON type.
fn erase_scalars(value: Value) -> Value {
    match value {
        Value::Null => "null".into(),
        Value::Bool(_) => "boolean".into(),
        Value::Number(_) => "number".into(),
        Value::String(_) => "string".into(),
        Value::Array(items) => items.into_iter().map(erase_scalars).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, erase_scalars(field))).collect(),
    }
}

#[tokio::test]
async fn stored_credential_kinds_and_field_names_are_unchanged() {
    let fixture = WebFixture::new().await;
    fixture.create_account_service().claim_first_start().await.unwrap();
    fixture.create_account_service().create_invitation().await.unwrap();
    let (client, (_, mut ada)) = (OAuthClient::new(&fixture).await, fixture.create_owner("ada").await);
    ada.set_password("", PASSWORD).await;
    let redirect =
        ada.submit_form(&client.build_authorize_path(&[]), &[("answer", "allow"), ("label", "laptop")]).await;
    _ = IssuedTokens::from(client.exchange_code(&find_redirect_parameter(&redirect, "code").unwrap(), &[]).await);
    let proof = solve_challenge(&exhaust_attempts(&fixture, "bob").await).next().unwrap();
    fixture.create_browser().post("/sign-in", &[("name", "bob"), ("password", PASSWORD), ("proof", &proof)]).await;

    let consent = json!({
        "owner": "string", "client": "string", "client_name": "string", "label": "string",
        "destination": "string", "resource": "string", "at": "number",
    });
    let rotation = json!({"at": "number", "salt": "string", "access": "string", "refresh": "string"});
    let session = json!({"owner": "string", "name": "string", "epoch": "number"});
    let expected = json!({
        "attempts": "number",
        "code": {"consent": consent, "redirect_uri": "string", "challenge": "string", "spent_on": "string"},
        "first_start": {},
        "grant": {"consent": consent, "rotations": [rotation]},
        "invitation": {},
        "known": session,
        "link": {"owner": "string", "name": "string", "epoch": "number", "used_by": "string"},
        "lock": {"password": "string", "epoch": "number", "changed_by": "string"},
        "sign_in": session,
        "submission": {"salt": "string", "created_at": "number"},
        "used_proof": {},
    });
    let mut stored_kinds = BTreeSet::new();
    for (kind, body) in fixture.query_credentials().await {
        assert_eq!(erase_scalars(serde_json::from_str(&body).unwrap()), expected[&kind], "kind {kind}: {body}");
        stored_kinds.insert(kind);
    }
    assert_eq!(stored_kinds, expected.as_object().unwrap().keys().cloned().collect());
}
