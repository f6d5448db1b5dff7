//! Finds an item of a short list without a search.

/// Where in a list some items were last found, by their numbers.
///
/// A tag's reads come from its antennas in no order, so the processor cannot foresee where a search
/// will end, and each wrong guess costs more than the search. Shortcuts never change what is found.
#[derive(Clone, Debug, Default)]
pub struct Shortcuts([u8; 8]);

impl Shortcuts {
    /// The position of the only one of the `items` that `is_it`. Items may share a `number`.
    #[inline(always)]
    pub fn find<T>(
        &mut self,
        number: usize,
        items: &[T],
        is_it: impl Fn(&T) -> bool,
    ) -> Option<usize> {
        let shortcut = &mut self.0[number % self.0.len()];
        if items.get(usize::from(*shortcut)).is_some_and(&is_it) {
            return Some(usize::from(*shortcut));
        }
        (items.iter().position(is_it)).inspect(|&position| *shortcut = position as u8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_search_does_as_a_list_grows_and_shrinks() {
        let (mut random, mut shortcuts) = (fastrand::Rng::with_seed(1), Shortcuts::default());
        for most in [3, 20, 600] {
            let mut items = Vec::new();
            for _ in 0..5000 {
                let wanted = random.usize(..most);
                let found = shortcuts.find(wanted, &items, |&it| it == wanted);
                assert_eq!(found, items.iter().position(|&it| it == wanted));
                match found {
                    None => items.push(wanted),
                    Some(position) if random.u8(..9) == 0 => drop(items.remove(position)),
                    Some(_) => {}
                }
            }
        }
    }
}
