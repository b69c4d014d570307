use super::Exit;
use super::context::seconds;
use crate::{Result, worker};

/// Long enough for `npx` to download an agent first.
const WAIT_SECS: u64 = 120;

pub fn run() -> Result<Exit> {
    let wait_secs = seconds("CONTRAIL_ACP_WAIT_SECS")?.map_or(WAIT_SECS, |it| it.as_secs().max(1));
    Ok(if worker::run_acp_client(wait_secs)? { Exit::DONE } else { Exit::FINDINGS })
}
