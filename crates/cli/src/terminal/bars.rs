//! Progress bars. They are drawn only when standard error is a terminal, and vanish when dropped.

use std::{fmt::Display, sync::Mutex, time::Duration};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use stowage_client::{Observer, Phase};

use super::{Terminal, text::plain};

const TICK: Duration = Duration::from_millis(120);
const BYTES: &str = "{prefix:10} [{bar:24}] {bytes}/{total_bytes} {bytes_per_sec} {eta} left  {wide_msg}";
const WAITING: &str = "{prefix:10} {spinner} {elapsed}  {wide_msg}";

impl Terminal {
    /// A bar that follows one transfer through its phases.
    pub fn transfer_bar(&self, name: impl Display) -> Observer {
        if self.bars.is_hidden() {
            return Observer::default();
        }
        let (bar, shown) = (self.spinner("", name), Mutex::new(None));
        Observer::new(move |progress| {
            let is_new_phase =
                shown.lock().is_ok_and(|mut shown| shown.replace(progress.phase) != Some(progress.phase));
            bar.set_position(progress.done);
            if is_new_phase {
                bar.set_length(progress.total);
                bar.set_style(style(if progress.phase == Phase::Processing { WAITING } else { BYTES }));
                bar.set_prefix(format!("{:?}", progress.phase));
                bar.reset_eta();
            }
        })
    }

    /// Shows that work of unknown length goes on.
    pub fn spinner(&self, activity: &'static str, subject: impl Display) -> ProgressBar {
        let bar =
            self.bars.add(ProgressBar::no_length().with_style(style(WAITING)).with_finish(ProgressFinish::AndClear));
        bar.set_prefix(activity);
        bar.set_message(plain(subject));
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        bar
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ")
}
