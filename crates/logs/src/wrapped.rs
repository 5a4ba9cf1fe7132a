//! Messages that an editor or a terminal broke over two or three lines.
//!
//! One wrapped line looks like the longest line of a log that was never wrapped. So lines are joined
//! only on trial, where none of them is a message alone.

use crate::catalogue::Message;
use crate::read::{Hit, Line};
use crate::sighting::{Sighting, is_mention};

/// The first of `messages` that the line makes together with its neighbours.
pub(crate) fn sighting(
    messages: impl Iterator<Item = &'static Message> + Clone,
    hit: &Hit,
) -> Option<Sighting> {
    messages.clone().next()?;
    hit.margin()?;
    let line = hit.line;
    let before = hit.before().next().filter(|it| may_go_on(hit, it, line));
    let after = hit.after().next().filter(|it| may_go_on(hit, line, it));
    let (before, after) = (before.as_ref(), after.as_ref());
    let runs = [
        before.map(|before| vec![before, line]),
        after.map(|after| vec![line, after]),
        before
            .zip(after)
            .map(|(before, after)| vec![before, line, after]),
    ];
    let runs = runs.into_iter().flatten();
    runs.filter(|run| !run.iter().any(|it| is_mention(&it.text)))
        .find_map(|run| {
            let is_new =
                |message: &&Message| !run.iter().any(|it| message.pattern.matches(&it.text));
            let mut untried = [" ", ""]
                .into_iter()
                .flat_map(|joint| messages.clone().filter(is_new).map(move |it| (it, joint)));
            untried.find_map(|(message, joint)| {
                Sighting::of(message, &hit.with_line(&joined(&run, joint)))
            })
        })
}

/// `lines`, with those that may be the rest of the one before joined to it.
pub(crate) fn rejoin(hit: &Hit, lines: &[Line]) -> Vec<Line> {
    let runs = lines.chunk_by(|line, next| may_go_on(hit, line, next));
    runs.map(|run| joined(&Vec::from_iter(run), " ")).collect()
}

/// Whether the first word of `next` had no room on `line`.
fn may_go_on(hit: &Hit, line: &Line, next: &Line) -> bool {
    let (Some(margin), Some(word)) = (hit.margin(), next.text.split_whitespace().next()) else {
        return false;
    };
    let width = [&line.prefix, &line.text, word].map(|text| text.chars().count());
    next.prefix.is_empty() && width.iter().sum::<usize>() >= margin
}

fn joined(run: &[&Line], joint: &str) -> Line {
    let texts = Vec::from_iter(run.iter().map(|line| line.text.as_str()));
    Line {
        text: texts.join(joint),
        ..run[0].clone()
    }
}
