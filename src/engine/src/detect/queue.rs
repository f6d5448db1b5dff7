//! The entries of a store that have the same values, oldest first.

/// Valid until its entry is removed, or the store is compacted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub(super) u32);

/// Never empty. Most have one member, and are then small enough for their table to stay in the cache.
#[derive(Clone, Debug)]
pub struct Queue {
    pub hash: u32,
    only: Handle,
    many: Option<Box<Many>>,
}

#[derive(Clone, Debug)]
struct Many {
    /// The first `gone` of them have left, and are cleared away once they are the greater part.
    handles: Vec<Handle>,
    gone: usize,
}

impl Queue {
    pub fn of(hash: u32, only: Handle) -> Self {
        Self {
            hash,
            only,
            many: None,
        }
    }

    pub fn members(&self) -> &[Handle] {
        match &self.many {
            Some(many) => &many.handles[many.gone..],
            None => std::slice::from_ref(&self.only),
        }
    }

    pub fn push(&mut self, handle: Handle) {
        match &mut self.many {
            Some(many) => many.handles.push(handle),
            None => {
                let handles = vec![self.only, handle];
                self.many = Some(Many { handles, gone: 0 }.into());
            }
        }
    }

    /// Takes out a member that is not the only one, by moving whichever side of it is the shorter.
    pub fn remove(&mut self, member: usize) {
        let Some(Many { handles, gone }) = self.many.as_deref_mut() else {
            return;
        };
        if member < (handles.len() - *gone) / 2 {
            handles[*gone..=*gone + member].rotate_right(1);
            *gone += 1;
        } else {
            handles.remove(*gone + member);
        }
        if *gone > handles.len() / 2 {
            handles.drain(..std::mem::take(gone));
            handles.shrink_to(4 * handles.len());
        }
    }
}
