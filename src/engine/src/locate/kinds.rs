//! Which tags are followed in pairs, and for what.

use smallvec::SmallVec;
use tagwarden_epc::Epc;
use tagwarden_model::Relation;
use tagwarden_site::{ClassId, Site};

/// A class that some pair names, or "any tag": a position in [`Kinds::classes`].
pub type Kind = u16;
pub type KindSet = SmallVec<[Kind; 4]>;

#[derive(Clone, Debug, Default)]
pub struct Kinds {
    classes: Vec<Option<ClassId>>,
    pairs: Vec<(Kind, Kind, Interest)>,
}

/// What is wanted of one tag towards another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Interest {
    pub inside: bool,
    pub with: bool,
    pub near: bool,
}

impl Kinds {
    pub fn new(site: &Site) -> Self {
        let mut kinds = Self::default();
        for (container, class) in site.classes.iter().enumerate() {
            for &held in &class.holds {
                kinds.add(Some(held), Relation::Inside, Some(ClassId(container)));
            }
        }
        for pair in &site.pairs {
            // `inside(tag, pallet)` asks about what pallets hold; it does not widen that.
            let says_what_holds = |container: ClassId| {
                pair.subject.is_some() || site.class(container).holds.is_empty()
            };
            let packing = matches!(pair.relation, Relation::Inside | Relation::Outside);
            if !packing || pair.other.is_some_and(says_what_holds) {
                kinds.add(pair.subject, pair.relation, pair.other);
            }
        }
        kinds
    }

    fn add(&mut self, subject: Option<ClassId>, relation: Relation, other: Option<ClassId>) {
        let [subject, other] = [subject, other].map(|class| {
            if !self.classes.contains(&class) {
                self.classes.push(class);
            }
            self.classes.iter().take_while(|&&it| it != class).count() as Kind
        });
        let same = |pair: &(Kind, Kind, Interest)| (pair.0, pair.1) == (subject, other);
        let index = self.pairs.iter().position(same).unwrap_or_else(|| {
            self.pairs.push((subject, other, Interest::default()));
            self.pairs.len() - 1
        });
        let interest = &mut self.pairs[index].2;
        match relation {
            Relation::Inside | Relation::Outside => interest.inside = true,
            Relation::With | Relation::Without => interest.with = true,
            Relation::Near | Relation::Far => interest.near = true,
        }
    }

    pub fn of(&self, epc: &Epc, site: &Site) -> KindSet {
        let has = |class: &Option<ClassId>| class.is_none_or(|it| site.class(it).contains(epc));
        let own = self.classes.iter().zip(0..).filter(|(class, _)| has(class));
        own.map(|(_, kind)| kind).collect()
    }

    /// What is wanted with `subject` in first place and `other` in second.
    pub fn interest(&self, subject: &[Kind], other: &[Kind]) -> Interest {
        let named =
            |pair: &&(Kind, Kind, Interest)| subject.contains(&pair.0) && other.contains(&pair.1);
        let wanted = self.pairs.iter().filter(named);
        wanted.fold(Interest::default(), |all, (_, _, one)| Interest {
            inside: all.inside || one.inside,
            with: all.with || one.with,
            near: all.near || one.near,
        })
    }

    /// Between two tags that could each hold the other, movement cannot tell which does.
    pub fn only_holds(&self, container: &[Kind], held: &[Kind]) -> bool {
        self.interest(held, container).inside && !self.interest(container, held).inside
    }

    /// The kinds among which a tag looks for partners, with what it looks for. A container
    /// never looks for its contents, which are many: they look for it.
    pub fn sought_by(&self, own: &[Kind]) -> impl Iterator<Item = (Kind, Interest)> {
        self.pairs
            .iter()
            .filter_map(move |&(subject, other, interest)| {
                if own.contains(&subject) {
                    (!self.only_holds(own, &[other])).then_some((other, interest))
                } else {
                    let sought = own.contains(&other) && !self.only_holds(own, &[subject]);
                    sought.then_some((
                        subject,
                        Interest {
                            inside: false,
                            ..interest
                        },
                    ))
                }
            })
    }

    /// Whether anyone looks for tags of this kind.
    pub fn is_sought(&self, kind: Kind) -> bool {
        (0..self.classes.len() as Kind).any(|own| self.sought_by(&[own]).any(|it| it.0 == kind))
    }
}
