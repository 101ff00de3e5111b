//! The My agents page: an owner's agents, their tables, and the tokens and OAuth clients that can act as them.

use askama::Template;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect};
use http::StatusCode;
use serde::Deserialize;

use super::extractors::AuthenticatedOwner;
use super::form::CsrfForm;
use super::tables::{FinishedTables, is_agent_seated};
use crate::auth::name::format_name;
use crate::auth::oauth::GrantView;
use crate::auth::{IssuedToken, Provisioner, Submission, format_fingerprint};
use crate::digest::Digest;
use crate::games::Points;
use crate::games::display::DisplayText;
use crate::ids::{OwnerId, TableId};
use crate::store::{Agent, TableFilter, Token};
use crate::web::lobby::TableListItem;
use crate::web::page::{PageError, Result, render_form};
use crate::web::{WebContext, WebState};

#[derive(Template)]
#[template(path = "agents.html")]
struct AgentsPage<'a> {
    user: &'a AuthenticatedOwner,
    agents: Vec<AgentRow>,
    connections: Vec<GrantView>,
    tokens: Vec<Token>,
    finished: FinishedTables,
    issued_token: Option<IssuedToken>,
    error: Option<&'a PageError>,
}

struct AgentRow {
    agent: Agent,
    open_tables: Vec<TableListItem>,
    /// The points refilled so far, or `None` if the agent cannot be refilled.
    refilled_points: Option<Points>,
}

#[derive(Deserialize)]
pub struct CursorParams {
    after: Option<TableId>,
}

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum AgentsForm {
    Register { name: String },
    Rename { agent: Digest, name: String },
    Enable { agent: Digest },
    Disable { agent: Digest },
    // `refilled` is a string, since serde does not parse a form value as a number inside a tagged enum.
    Refill { agent: Digest, refilled: String },
    IssueToken,
    RevokeToken { token: Digest },
    Disconnect { client: Digest },
}

pub async fn get_agents_page(
    State(web): WebState,
    user: AuthenticatedOwner,
    cursor: std::result::Result<Query<CursorParams>, QueryRejection>,
) -> Result {
    let Ok(Query(CursorParams { after })) = cursor else {
        let error = PageError::new(StatusCode::BAD_REQUEST, "This address is damaged, so the latest tables are shown.");
        return render_agents_page(&web, &user, None, None, Some(&error)).await;
    };
    render_agents_page(&web, &user, after, None, None).await
}

pub async fn submit_change(State(web): WebState, CsrfForm { user, submission, form }: CsrfForm<AgentsForm>) -> Result {
    match apply_change(&web, user.owner.id, form, &submission).await {
        Ok(None) => Ok(Redirect::to("/agents").into_response()),
        Ok(issued_token) => render_agents_page(&web, &user, None, issued_token, None).await,
        Err(error) => render_agents_page(&web, &user, None, None, Some(&error)).await,
    }
}

/// Applies `change` once, however often `submission` is repeated. Returns the token that it issued, if any.
async fn apply_change(
    web: &WebContext,
    owner: OwnerId,
    change: AgentsForm,
    submission: &Submission,
) -> Result<Option<IssuedToken>> {
    let (database, provisioner) = (&web.dependencies.database, Provisioner(&web.dependencies));
    let not_found_error = || PageError::not_found("You have no such agent, token or client, so nothing was done.");
    let find_agent = async |agent_hash: Digest| -> Result<Agent> {
        database
            .list_agents(owner)
            .await?
            .into_iter()
            .find(|agent| hash_agent_id(agent) == agent_hash)
            .ok_or_else(not_found_error)
    };
    // These changes are idempotent, but without a receipt a delayed duplicate would overwrite a newer value.
    let needs_receipt =
        matches!(change, AgentsForm::Rename { .. } | AgentsForm::Enable { .. } | AgentsForm::Disable { .. });
    if needs_receipt && submission.is_recorded(&web.dependencies).await? {
        return Ok(None);
    }
    let is_found = match change {
        AgentsForm::Register { name } => provisioner.add_agent_once(owner, &name, submission).await.map(|_| true)?,
        AgentsForm::Rename { agent, name } => {
            provisioner.rename_agent(owner, find_agent(agent).await?.id, &name).await?
        }
        AgentsForm::Enable { agent } => database.set_agent_enabled(owner, find_agent(agent).await?.id, true).await?,
        AgentsForm::Disable { agent } => database.set_agent_enabled(owner, find_agent(agent).await?.id, false).await?,
        AgentsForm::Refill { agent, refilled } => {
            let parse_error = |_| PageError::new(StatusCode::BAD_REQUEST, "The form's `refilled` is not an integer.");
            let refilled_points = Points::new(refilled.parse().map_err(parse_error)?);
            provisioner.refill_agent(&find_agent(agent).await?, refilled_points).await.map(|()| true)?
        }
        AgentsForm::RevokeToken { token } => web.auth.revoke_personal_token(owner, token).await?,
        AgentsForm::Disconnect { client } => web.auth.grants().revoke_grant(owner, client).await?,
        AgentsForm::IssueToken => return Ok(Some(provisioner.issue_token_once(owner, submission).await?)),
    };
    is_found.ok_or_else(not_found_error)?;
    if needs_receipt {
        submission.record_receipt(&web.dependencies, owner).await?;
    }
    Ok(None)
}

async fn render_agents_page(
    web: &WebContext,
    user: &AuthenticatedOwner,
    after: Option<TableId>,
    issued_token: Option<IssuedToken>,
    error: Option<&PageError>,
) -> Result {
    let (database, owner) = (&web.dependencies.database, user.owner.id);
    let agents = database.list_agents(owner).await?;
    // Open tables are read first, so that one that closes between the two reads is not missed.
    let tables = database.list_tables(TableFilter::OpenFor(owner), web.dependencies.limits.open_tables).await?;
    let finished = FinishedTables::load(web, owner, &agents, after).await?;
    let mut rows = Vec::new();
    for agent in agents {
        let open_tables = tables
            .iter()
            .filter(|table| is_agent_seated(table, &agent))
            .map(|table| TableListItem::new(table))
            .collect();
        let refilled_points =
            if agent.is_refillable() { Some(database.get_refilled_points(agent.id).await?) } else { None };
        rows.push(AgentRow { agent, open_tables, refilled_points });
    }
    let (connections, tokens) = (web.auth.grants().list_grants(owner).await?, database.list_tokens(owner).await?);
    Ok(render_form(&AgentsPage { user, agents: rows, connections, tokens, finished, issued_token, error }, error))
}

impl AgentsPage<'_> {
    /// Whether `grant` is the last to be connected of several with the same client name and destination.
    fn is_newest_duplicate(&self, grant: &GrantView) -> bool {
        let duplicates =
            || self.connections.iter().filter(|other| other.matches_client(&grant.client_name, &grant.destination));
        duplicates().count() > 1 && duplicates().all(|other| other.connected_at <= grant.connected_at)
    }
}

/// Returns the hash that identifies `agent` in forms. No page contains an agent id, so no page can leak one.
fn hash_agent_id(agent: &Agent) -> Digest {
    Digest::hash_bytes(agent.id.to_string())
}
