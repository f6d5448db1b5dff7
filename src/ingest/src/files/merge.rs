//! Several files as one stream.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Arrivals;

/// Of inputs that arrive together, those of the earlier file come first.
pub fn by_arrival(mut files: Vec<Arrivals>) -> Arrivals {
    if files.len() == 1 {
        return files.remove(0);
    }
    let mut files: Vec<_> = files.into_iter().map(Iterator::peekable).collect();
    let mut due: BinaryHeap<_> = (files.iter_mut().enumerate())
        .filter_map(|(index, file)| Some(Reverse((file.peek()?.at, index))))
        .collect();
    let merged = std::iter::from_fn(move || {
        let Reverse((_, index)) = due.pop()?;
        let arrival = files[index].next();
        due.extend(files[index].peek().map(|next| Reverse((next.at, index))));
        arrival
    });
    Arrivals::new(merged.fuse())
}
