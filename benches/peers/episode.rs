//! `episode list` over ten times the episodes, against itself.

use std::fs;

use crate::measure::{Scratch, cost, interleave, size};
use crate::table::Table;

pub fn run(table: &mut Table) {
    let counts = [size(10_000), size(1_000)];
    let [many, few] = counts.map(agent_with);
    for list in ["episode list", "episode list --json"] {
        let costs =
            interleave(31, || cost(&mut many.contrail(list)), || cost(&mut few.contrail(list)));
        table.row(
            &format!("`{list}` of {} episodes", counts[0]),
            &format!("{} episodes", counts[1]),
            costs,
            11.0,
        );
    }
}

/// An agent that has imported this many files, each of about 3 kB.
fn agent_with(episodes: usize) -> Scratch {
    let scratch = Scratch::new();
    let folder = scratch.path("Memory/episodes/2026/01");
    fs::create_dir_all(&folder).unwrap();
    let prose = "The scan found two dead links, and both now resolve.\n".repeat(28);
    for n in 0..episodes {
        let stamp = format!("20260102T{:02}{:02}{:02}Z", n / 3600, n / 60 % 60, n % 60);
        let text = format!(
            "---\nid: ep.{stamp}.docs.links\ntask_id: task.docs.links\ndomain: docs\n\
             title: Repair the links of page {n}\nstatus: completed\neval_rounds: 1\n---\n\n\
             ## Actions Taken\n\n{prose}\n## Outcome\n\n{prose}"
        );
        fs::write(folder.join(format!("ep--{stamp}--docs--links.md")), text).unwrap();
    }
    cost(&mut scratch.contrail("episode import"));
    scratch
}
