//! Whether an owner's entries make a tree.

use std::collections::{HashMap, HashSet};

use stowage_protocol::FileId;

use super::{Damage, Fault, Holdings, Repair};
use crate::{Body, Entry, Record};

impl Holdings {
    pub(super) fn tree_faults(&self) -> Vec<Fault> {
        let by_id: HashMap<_, _> = self.entries.iter().map(|entry| (entry.id, entry)).collect();
        let located: HashSet<_> =
            self.locators.iter().map(|locator| (locator.key().raw, locator.entry_key().raw)).collect();
        let mut children: HashMap<Option<FileId>, Vec<&Entry>> = HashMap::new();
        self.entries.iter().for_each(|entry| children.entry(entry.parent()).or_default().push(entry));
        let reachable = reachable(&children);
        let fault = |id: FileId, what: &str| self.fault(Damage::Tree, format!("file {id} {what}"));

        let mut faults = Vec::new();
        for entry in &self.entries {
            if !reachable.contains(&entry.id) {
                faults.push(fault(entry.id, "is under no folder that can be reached"));
            }
            if by_id[&entry.id].key() != entry.key() {
                faults.push(fault(entry.id, "is filed in two places"));
            } else if !located.contains(&(entry.locator().key().raw, entry.key().raw)) {
                faults.push(fault(entry.id, "cannot be found by its id").mended_by(Repair::Locator(entry.key())));
            }
            let actual = children.get(&Some(entry.id)).map_or(0, Vec::len) as u64;
            if let Body::Folder { children: recorded } = entry.body
                && recorded != actual
            {
                let repair = Repair::Children { folder: entry.key(), recorded, actual };
                faults
                    .push(fault(entry.id, &format!("counts {recorded} children, and has {actual}")).mended_by(repair));
            }
        }
        let lost = self.locators.iter().filter(|locator| !by_id.contains_key(&locator.id));
        faults.extend(lost.map(|locator| fault(locator.id, "has lost its entry")));
        let strays = self.old_versions.iter().filter(|old| {
            by_id
                .get(&old.file)
                .and_then(|entry| entry.version())
                .is_none_or(|current| current.revision <= old.version.revision)
        });
        faults.extend(strays.map(|old| fault(old.file, &format!("does not own its version {}", old.version.revision))));
        faults
    }
}

/// From the top folder, or from the trash. What is in a cycle is not.
fn reachable(children: &HashMap<Option<FileId>, Vec<&Entry>>) -> HashSet<FileId> {
    let (mut reached, mut folders) = (HashSet::new(), vec![None, Some(FileId::ROOT)]);
    while let Some(folder) = folders.pop() {
        for child in children.get(&folder).into_iter().flatten() {
            if reached.insert(child.id) && child.is_folder() {
                folders.push(Some(child.id));
            }
        }
    }
    reached
}
