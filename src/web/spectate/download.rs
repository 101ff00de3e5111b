//! A closed table's record, streamed from the log a page at a time.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::IntoResponse;
use futures::stream;
use http::StatusCode;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};

use super::cursor::LogCursor;
use crate::json;
use crate::table::Record;
use crate::web::limits::{Lease, WorkClass};
use crate::web::page::{PageError, Result};
use crate::web::{WebContext, WebState};

/// The closing brackets of `entries`, which is a record's last field, and of the record.
const RECORD_SUFFIX: &str = "]}";

struct Download {
    web: Arc<WebContext>,
    lease: Lease,
    cursor: LogCursor,
    /// The JSON that precedes the first entry. Empty once it has been sent.
    prefix: String,
    has_sent_entry: bool,
}

pub async fn download_record(State(web): WebState, Path(id): Path<String>) -> Result {
    let table = web.limits.tables.run_request(super::load_table(&web, &id)).await?;
    let header = Record::new(&table, Vec::new()).ok_or_else(|| {
        PageError::new(StatusCode::CONFLICT, "This table is open, and its seed stays secret until it closes.")
    })?;
    let prefix = json::to_string(&header).strip_suffix(RECORD_SUFFIX).expect("`entries` is the last field").into();
    let (lease, cursor) = (web.limits.downloads.acquire_lease()?, LogCursor::new(table.id(), 1..=table.version()));
    let download = Download { web, lease, cursor, prefix, has_sent_entry: false };
    // An error aborts the response, so that the client does not treat a truncated record as complete.
    let body = Body::from_stream(stream::try_unfold(download, Download::read_chunk));
    let disposition = format!("attachment; filename=\"{}.json\"", table.id());
    Ok(([(CONTENT_TYPE, "application/json"), (CONTENT_DISPOSITION, &disposition)], body).into_response())
}

impl Download {
    async fn read_chunk(mut self) -> io::Result<Option<(String, Self)>> {
        if self.cursor.is_finished() {
            return Ok(None);
        } else if self.lease.is_revoked() {
            return Err(io::Error::other("the download's lease was revoked"));
        }
        let mut chunk = std::mem::take(&mut self.prefix);
        let step = async {
            for entry in self.cursor.read_page(&*self.web.dependencies.store).await? {
                if std::mem::replace(&mut self.has_sent_entry, true) {
                    chunk.push(',');
                }
                chunk += &json::to_string(&entry);
            }
            Ok::<_, PageError>(())
        };
        let result = self.web.limits.scheduler.run_step(WorkClass::Download, step).await;
        result.map_err(|error| io::Error::other(error.message))?;
        if self.cursor.is_finished() {
            chunk += RECORD_SUFFIX;
        }
        Ok(Some((chunk, self)))
    }
}
