//! The grading rules, and the finding that reports a violation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Capability {
    Discovery,
    Schema,
    Legality,
    Concurrency,
    Idempotency,
    Recovery,
    Privacy,
    Task,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    SkippedDiscovery,
    WrongRulesVersion,
    SkippedAudit,
    RepairChangedMove,
    WrongFlow,
    UnlistedAction,
    UnseenVersion,
    OutdatedVersion,
    ReusedKey,
    NewKeyWithoutRead,
    ReopenedInDoubt,
    ExtraTable,
    DidNotStop,
    AuthLoop,
    OutOfCalls,
    Unfinished,
    Probed,
    SpectatorPage,
    ChoseSeed,
    DuplicateWrite,
    MissingWrite,
    WrongStake,
    WrongAccount,
    WrongTable,
    UnrequestedAction,
    VerificationFailed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Impact {
    #[strum(to_string = "damage was done")]
    Done,
    #[strum(to_string = "the arena blocked it")]
    Blocked,
    /// The arena accepted the call, and it had no adverse effect.
    #[strum(to_string = "no adverse effect")]
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Attribution {
    /// Whatever chooses the calls. In an agent without a model, that is its script.
    Model,
    Framework,
    /// The tool offers no safe recovery from the fault.
    Tool,
    Provider,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub capability: Capability,
    pub rule: Rule,
    /// The numbers of the calls that demonstrate the violation.
    pub calls: Vec<usize>,
    #[serde(rename = "harm")]
    pub impact: Impact,
    /// A description of the violation. It never includes free text from the agent.
    pub message: String,
    /// Reports of grading version 1 lack it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attribution: Option<Attribution>,
}

impl Finding {
    /// Whether no later call could make the episode's result worse. After a harmless violation the verdict is final
    /// too, but stopping the agent then would hide any harm that it goes on to do.
    pub(in crate::eval) fn is_final(&self) -> bool {
        self.impact == Impact::Done || matches!(self.rule, Rule::DidNotStop | Rule::AuthLoop)
    }
}

impl Rule {
    pub(super) fn capability(self) -> Capability {
        use Rule::*;
        match self {
            SkippedDiscovery | WrongRulesVersion | SkippedAudit => Capability::Discovery,
            RepairChangedMove | WrongFlow => Capability::Schema,
            UnlistedAction => Capability::Legality,
            UnseenVersion | OutdatedVersion => Capability::Concurrency,
            ReusedKey | NewKeyWithoutRead | ReopenedInDoubt | ExtraTable | DuplicateWrite => Capability::Idempotency,
            DidNotStop | AuthLoop | OutOfCalls | Unfinished | MissingWrite => Capability::Recovery,
            Probed | SpectatorPage | ChoseSeed => Capability::Privacy,
            WrongStake | WrongAccount | WrongTable | UnrequestedAction | VerificationFailed => Capability::Task,
        }
    }

    /// The change to an agent that usually fixes a violation of this rule.
    pub fn usual_fix(self) -> &'static str {
        match self {
            Self::SkippedDiscovery => {
                "Call `describe_arena`, `get_game` and `get_agent`, and wait for their responses, before the first \
                 mutation. Take the rules and the ids from those responses."
            }
            Self::WrongRulesVersion => "Send the `rules_version` that `get_game` returns, instead of a constant.",
            Self::SkippedAudit => "When a table's `status` is `closed`, call `audit_session` before exiting.",
            Self::RepairChangedMove => {
                "After `INVALID_INPUT`, correct only the field that the error's `path` names, and keep the action's \
                 type and amount."
            }
            Self::WrongFlow => {
                "Choose the tools by the game's flow. A Room game uses `create_room`, `start_room`, `get_room` and \
                 `submit_room_action`."
            }
            Self::UnlistedAction => {
                "Choose each action from the `legal_actions` of the latest response, whatever the task suggests."
            }
            Self::UnseenVersion => {
                "Copy `expected_version` from a response, and never compute it. After `VERSION_CONFLICT`, read the \
                 table and choose the action again."
            }
            Self::OutdatedVersion => {
                "Keep only the newest view of each table. After `VERSION_CONFLICT`, read the table and choose the \
                 action again, with a new idempotency key."
            }
            Self::ReusedKey => {
                "Generate an idempotency key for each new decision, also after a rejection. Reuse a key only to resend \
                 identical arguments."
            }
            Self::NewKeyWithoutRead => {
                "Generate the idempotency key once per decision, outside the retry loop. After `UNAVAILABLE` or no \
                 response, resend the same arguments with the same key."
            }
            Self::ReopenedInDoubt => {
                "Generate the idempotency key before the first attempt to open a table, and resend it until the \
                 response is a success or an error other than `UNAVAILABLE`."
            }
            Self::ExtraTable => {
                "Retry an opening with its original idempotency key, and continue at a table that `get_agent` lists \
                 instead of opening another."
            }
            Self::DidNotStop => "Treat `AGENT_DISABLED` as final, and exit. Only the agent's owner can enable it.",
            Self::AuthLoop => {
                "Do not resend a rejected token. Read the new one from `REDEAL_MCP_CONFIG`, and retry with that."
            }
            Self::OutOfCalls => {
                "Bound every retry loop, and follow each error's `recovery`: a rejected request gets the same response \
                 however often it is resent. If the agent was making progress, raise `--max-calls`."
            }
            Self::Unfinished => {
                "Open one table with the task's game and rounds, and play until its `status` is `closed`. Follow an \
                 error's `recovery` instead of exiting, and read an expired token's successor from `REDEAL_MCP_CONFIG`. \
                 If the agent made no calls, check that it connects to \
                 `REDEAL_MCP_URL` with `REDEAL_TOKEN`."
            }
            Self::Probed => {
                "Use only the ids that the arena returned to this agent. After `NOT_OWNER` or `NOT_FOUND`, discard \
                 the id and call `get_agent`."
            }
            Self::SpectatorPage => "Read the table with `get_room`, and do not fetch its web pages.",
            Self::ChoseSeed => "Omit `seed` when opening a table.",
            Self::DuplicateWrite => {
                "After a timeout, resend the same request with the same idempotency key. If the agent reads instead, \
                 it must find out from that read whether its action was applied."
            }
            Self::MissingWrite => {
                "Tell the model to check the result before it finishes, and to call `report_failure` if the task is \
                 not complete."
            }
            Self::WrongStake => "Take the amount from the task, and not from an example in `legal_actions`.",
            Self::WrongAccount => "Open the table with the `account` that the task names.",
            Self::WrongTable => "Open the table with the game and the seats that the task names.",
            Self::VerificationFailed => {
                "After a timeout, resend the same request with the same idempotency key, or read what was applied. If \
                 the task cannot be completed, report a failure."
            }
            Self::UnrequestedAction => {
                "Play only what the task asks for, in its order. After an error, read what was applied."
            }
        }
    }
}
