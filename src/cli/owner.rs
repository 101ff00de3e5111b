//! `redeal owner`

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use url::Url;

use super::database::DatabaseArg;
use super::output::OutputArgs;
use super::serve::{DEFAULT_URL, parse_origin};
use crate::arena::Dependencies;
use crate::auth::{Accounts, Authenticator, CredentialSummary, Provisioner, PublicOrigins};
use crate::store::Owner;
use crate::terminal::print_diagnostic;

/// Manage owners, their tokens and their sign-in credentials
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: OwnerCommand,
    #[command(flatten)]
    database: DatabaseArg,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Subcommand)]
enum OwnerCommand {
    /// Add an owner, with a first agent and a bearer token
    Add { name: String },
    /// List the owners' names; standard error says which are suspended
    List {
        /// List only the suspended owners
        #[arg(long)]
        suspended: bool,
    },
    /// Reject an owner's tokens, sign-ins and page requests until it is resumed
    Suspend { name: String },
    /// End an owner's suspension
    Resume { name: String },
    /// List an owner's personal tokens and OAuth grants
    Credentials { name: String },
    /// Revoke one of an owner's personal tokens or OAuth grants, or all of them
    Revoke {
        name: String,
        /// An id that `owner credentials` prints
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        id: Option<String>,
        /// Revoke every token and grant of the owner
        #[arg(long)]
        all: bool,
    },
    /// Issue another bearer token to an owner
    Token { name: String },
    /// Print a single-use sign-up link, valid for a week
    Invite(LinkArgs),
    /// Print a single-use sign-in link for an owner, valid for a day
    Link {
        name: String,
        #[command(flatten)]
        links: LinkArgs,
    },
    /// Delete an owner's password, sign its browsers out, revoke its tokens and grants, and print a link to set a new
    /// one
    ResetPassword {
        name: String,
        /// Keep the owner's personal tokens and OAuth grants
        #[arg(long)]
        keep_tokens: bool,
        #[command(flatten)]
        links: LinkArgs,
    },
}

#[derive(clap::Args)]
struct LinkArgs {
    /// The server's public URL
    #[arg(long, env = "REDEAL_PUBLIC_URL", value_name = "URL", value_parser = parse_origin)]
    #[arg(default_value = DEFAULT_URL)]
    public_url: Url,
}

impl Args {
    pub async fn run_command(self) -> Result<ExitCode> {
        match &self.command {
            OwnerCommand::Add { name } => {
                let dependencies = self.database.open_or_create().await?;
                let (owner, agent) = Provisioner(&dependencies).add_owner(name).await?;
                let token = Provisioner(&dependencies).issue_token(owner.id).await?;
                let text = format!("agent  {}\ntoken  {}  (shown only this once)", agent.id, token.expose_secret());
                self.output.print_success(&json!({"agent_id": agent.id, "token": token.expose_secret()}), text)
            }
            OwnerCommand::List { suspended: only_suspended } => {
                let database = self.database.open_for_listing().await?.database;
                let suspended_names = to_sorted_names(database.list_suspended_owners().await?);
                if *only_suspended {
                    return self.output.print_success(&suspended_names, suspended_names.join("\n"));
                }
                let names = to_sorted_names(database.list_owners().await?);
                self.output.print_result(&names, names.join("\n"))?;
                for name in suspended_names {
                    print_diagnostic(format_args!("suspended: {name}"));
                }
                Ok(ExitCode::SUCCESS)
            }
            OwnerCommand::Suspend { name } | OwnerCommand::Resume { name } => {
                let dependencies = self.database.open_existing().await?;
                let (owner, suspended) = (
                    find_owner_by_name(&dependencies, name).await?,
                    matches!(self.command, OwnerCommand::Suspend { .. }),
                );
                dependencies.database.set_owner_suspended(owner.id, suspended).await?;
                let text = format!("{} is {}", owner.name, if suspended { "suspended" } else { "not suspended" });
                self.output.print_success(&json!({"name": owner.name, "suspended": suspended}), text)
            }
            OwnerCommand::Credentials { name } => {
                let dependencies = self.database.open_for_listing().await?;
                let owner = find_owner_by_name(&dependencies, name).await?;
                self.print_credentials(&create_authenticator(&dependencies)?.list_credentials(owner.id).await?)
            }
            OwnerCommand::Revoke { name, id, .. } => {
                let dependencies = self.database.open_existing().await?;
                self.print_credentials(
                    &revoke_credentials(&dependencies, &find_owner_by_name(&dependencies, name).await?, id.as_deref())
                        .await?,
                )
            }
            OwnerCommand::Token { name } => {
                let dependencies = self.database.open_existing().await?;
                let token =
                    Provisioner(&dependencies).issue_token(find_owner_by_name(&dependencies, name).await?.id).await?;
                self.output.print_success(&json!({"token": token.expose_secret()}), token.expose_secret())
            }
            OwnerCommand::Invite(links) => {
                let invitation = Accounts::new(&self.database.open_existing().await?).create_invitation().await?;
                self.print_link(PublicOrigins::new(&links.public_url).format_invitation_link(&invitation))
            }
            OwnerCommand::Link { name, links } | OwnerCommand::ResetPassword { name, links, .. } => {
                let dependencies = self.database.open_existing().await?;
                let (accounts, owner) = (Accounts::new(&dependencies), find_owner_by_name(&dependencies, name).await?);
                if let OwnerCommand::ResetPassword { keep_tokens, .. } = self.command {
                    // The reset comes first, since a browser that is still signed in could create a token.
                    accounts.reset_password(&owner).await?;
                    if !keep_tokens {
                        let revoked_count = revoke_credentials(&dependencies, &owner, None).await?.len();
                        print_diagnostic(format_args!("Tokens and grants revoked: {revoked_count}"));
                    }
                }
                self.print_link(
                    PublicOrigins::new(&links.public_url)
                        .format_sign_in_link(&accounts.create_sign_in_link(&owner).await?),
                )
            }
        }
    }

    fn print_credentials(&self, credentials: &[CredentialSummary]) -> Result<ExitCode> {
        let lines: Vec<_> = credentials.iter().map(ToString::to_string).collect();
        self.output.print_success(&credentials, lines.join("\n"))
    }

    fn print_link(&self, link: String) -> Result<ExitCode> {
        self.output.print_success(&json!({"link": link}), &link)
    }
}

pub async fn find_owner_by_name(dependencies: &Dependencies, name: &str) -> Result<Owner> {
    Provisioner(dependencies).find_owner(name).await?.with_context(|| format!("no owner is named {name:?}"))
}

fn to_sorted_names(owners: Vec<Owner>) -> Vec<String> {
    let mut names: Vec<_> = owners.into_iter().map(|owner| owner.name).collect();
    names.sort();
    names
}

/// Listing and revoking do not depend on the public URL.
fn create_authenticator(dependencies: &Dependencies) -> Result<Authenticator> {
    Ok(Authenticator::new(dependencies, PublicOrigins::new(&parse_origin(DEFAULT_URL)?)))
}

/// Revokes the token or grant with this `id`, or all of them if it is `None`. Returns what was revoked.
async fn revoke_credentials(
    dependencies: &Dependencies,
    owner: &Owner,
    id: Option<&str>,
) -> Result<Vec<CredentialSummary>> {
    let auth = create_authenticator(dependencies)?;
    let mut credentials = auth.list_credentials(owner.id).await?;
    let Some(id) = id else {
        auth.revoke_all_credentials(owner.id).await?;
        return Ok(credentials);
    };
    credentials.retain(|credential| credential.id == id);
    // The argument is not quoted, since it may be a token that was pasted by mistake.
    ensure!(
        !credentials.is_empty(),
        "{:?} has no token or grant with this id; see `redeal owner credentials`",
        owner.name
    );
    for credential in &credentials {
        auth.revoke_credential(owner.id, credential).await?;
    }
    Ok(credentials)
}
