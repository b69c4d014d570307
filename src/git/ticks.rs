//! Keeps a plan's ticks out of a merge, and sets them afterwards. So two ticks never conflict,
//! even on lines that touch.

use super::Repository;
use super::facts::{CommitId, Edit, Entry, Ticking, TreeId};
use crate::Result;
use crate::base::ticks::{self, TaskKey};

type Marks = Vec<(TaskKey, bool)>;

impl Repository {
    /// Takes the ticks since `base` out of both `sides`, if the second has touched the plan. Gives those to put back.
    pub(super) fn lift_ticks(
        &self,
        plan: &Ticking,
        base: &str,
        sides: &mut [CommitId; 2],
    ) -> Result<Marks> {
        let texts =
            self.texts(&[base, &sides[0], &sides[1]].map(|it| format!("{it}:{}", plan.file)))?;
        let [Some(base), Some(ours), Some(theirs)] = &texts[..] else { return Ok(Vec::new()) };
        if base == theirs {
            return Ok(Vec::new());
        }
        let [ours, theirs] = [ours, theirs].map(|text| ticks::changed(base, text));
        for (side, marks) in sides.iter_mut().zip([&ours, &theirs]).filter(|it| !it.1.is_empty()) {
            let undone = Vec::from_iter(marks.iter().map(|(key, is_done)| (key.clone(), !is_done)));
            let tree = self.ticked(side.tree(), &plan.file, &undone)?;
            *side =
                self.commit(&format!("{tree}^{{tree}}"), std::slice::from_ref(side), "To merge")?;
        }
        Ok(if plan.keeps_theirs { [ours, theirs].concat() } else { ours })
    }

    /// `tree`, with `marks` set in `file` if it has that.
    pub(super) fn ticked(
        &self,
        tree: TreeId,
        file: &str,
        marks: &[(TaskKey, bool)],
    ) -> Result<TreeId> {
        if marks.is_empty() {
            return Ok(tree);
        }
        let plan = self.texts(&[format!("{tree}:{file}")])?.pop().flatten();
        // Bytes that are no UTF-8 would not come back as they were.
        let plan =
            plan.filter(|plan| !plan.contains(char::REPLACEMENT_CHARACTER)).unwrap_or_default();
        let text = ticks::set(&plan, marks);
        if text == plan {
            return Ok(tree);
        }
        let listed = self.run([
            "--literal-pathspecs",
            "ls-tree",
            "--format=%(objectmode)",
            &tree,
            "--",
            file,
        ])?;
        let mode = u32::from_str_radix(&listed, 8).unwrap_or(Entry::FILE);
        self.edited(&tree, &[(file.into(), Edit::Text { mode, text })].into())
    }
}
